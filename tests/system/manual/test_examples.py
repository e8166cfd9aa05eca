"""No example of the manual goes untested. harness/manual.py says how a test claims one."""
import runpy
import sys

import pytest

from harness import manual
from harness.site import ROOT


@pytest.fixture(scope="module", autouse=True)
def every_claim():
    """Claims are made when a test file is loaded, and this session may have been given only some of the files."""
    for file in sorted((ROOT / "tests/system").rglob("test_*.py")):
        if file.stem not in sys.modules and "harness.manual" in file.read_text():
            with pytest.MonkeyPatch.context() as patch:
                patch.syspath_prepend(file.parent)
                runpy.run_path(str(file))


@pytest.mark.parametrize("page", manual.PAGES)
def test_a_test_claims_every_example(page):
    claimed = {each.text for each in manual.CLAIMED if each.page == page}
    assert [text for text in manual.examples_of(page) if text not in claimed] == []


def test_what_runs_elsewhere_is_still_run_there():
    for example, why, by, having in manual.ELSEWHERE:
        assert why
        runner = (ROOT / by).read_text() if by else ""
        assert [words for words in having if words not in example.text or words not in runner] == [], example.page


@pytest.mark.parametrize("expected, whole, holds", [
    ("run 3f2a51c07be1  ended\n", False, True), ("run … ended\n…\nlast\n", True, True), ("one\nlast\n", False, False),
    ("run … ended\n", True, False), ("ended\n", False, False), ("run 3f2a ended\n", False, False), ("", True, False)])
def test_printed_output_is_compared_line_by_line(expected, whole, holds):
    printed = "run 0123456789ab ended\none\ntwo\nlast\n"
    if holds:
        manual.assert_shows(printed, expected, whole)
    else:
        with pytest.raises(AssertionError):
            manual.assert_shows(printed, expected, whole)
