"""The evidence file holds numbers and versions, and never a canary."""
import json
import platform

import pytest

from harness import evidence


@pytest.fixture(autouse=True)
def parts_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setattr(evidence, "PARTS", tmp_path / "evidence")


def test_parts_are_merged_with_the_versions_and_the_later_figure_wins():
    evidence.record("kills", "bridge", ms=9)
    evidence.record("kills", "bridge", ms=1.5)
    evidence.record("kills", "bridge", survived=False)
    merged = json.loads(evidence.merge())
    assert json.dumps(merged["observations"]) == '{"kills": {"bridge": {"ms": 1.5, "survived": 0}}}'
    assert merged["versions"]["kernel"] == platform.release()
    assert all(merged["versions"][name] for name in ("cordon", "bubblewrap", "docker"))


def test_text_a_canary_and_an_empty_suite_are_refused(site):
    for value in (site.canary, None, float("nan")):
        with pytest.raises(TypeError):
            evidence.record("probes", "tcp", count=value)
    with pytest.raises(SystemExit, match="no evidence"):
        evidence.merge()
    evidence.record("probes", site.canary, count=0)
    with pytest.raises(SystemExit, match="a canary is in"):
        evidence.merge()
