"""The keys of hidden values that loosen a run are side doors."""
import json

import pytest

from harness.organisation import BASELINE

DOORS = [f"{section}.*.{key}" for section in ("tools", "http") for key in ("show", "show_label", "takes")]
DOORS.append("hidden.bits")


@pytest.mark.parametrize("door", DOORS)
def test_each_is_shut_until_the_baseline_opens_it(etc, site, door):
    keys = {"ceiling": "public", "show": ["/id"], "show_label": "public", "takes": ["body"]}
    site.config["sandbox"].pop("piped_core_handler", None)
    site.tool("a", **keys)
    site.config.update(http={"b": {"url": "https://b.example", "allow": [], **keys}}, hidden={"model": "m", "bits": 1},
                       models={"m": {"api": "openai-chat", "url": "https://m.example", "allow": ["m"],
                                     "ceiling": "public"}})
    calls = site.write("calls", '{"sink": "result", "arguments": {}}\n')
    etc.baseline(allow=f"allow = {json.dumps([each for each in DOORS if each != door])}\n")
    done = site.cordon("try", site.save(), calls)
    assert done.returncode == 2 and BASELINE in done.stderr and f'add "{door}"' in done.stderr
    etc.baseline(allow=f"allow = {json.dumps(DOORS)}\n")
    done = site.cordon("try", site.save(), calls)
    assert done.returncode == 0, done.stderr
