"""What the baseline shuts stays shut under another name, and by another road."""
import subprocess

import pytest

from harness.organisation import BASELINE


@pytest.mark.parametrize("folder", ["project", "project/app"])
def test_git_does_not_show_an_excluded_file_that_it_tracks(etc, site, folder):
    etc.baseline('exclude = ["*.tfstate"]')
    site.write("project/deep/prod.tfstate", site.canary)
    site.write("project/app/main.tf", "")
    git = ["git", "-C", site.folder / "project", "-c", "user.name=a", "-c", "user.email=a@b.example"]

    def commit(path):
        for words in (["init", "-q"], ["add", path], ["commit", "-qm", path]):
            subprocess.run([*git, *words], check=True)

    site.agent("import subprocess\nresult(log=subprocess.getoutput('git log -p'))")
    site.config["workspace"] = {"path": folder, "ceiling": "confidential"}
    commit("app")
    assert "main.tf" in site.run().result["log"]
    commit("deep")
    refused = site.run()
    assert refused.code == 2 and f"{BASELINE}:1: the baseline excludes" in refused.stderr
    assert "deep/prod.tfstate, and git tracks it" in refused.stderr
    site.config["workspace"]["exclude"] = [".git"]
    assert "not a git repository" in site.run().result["log"]


@pytest.mark.parametrize("path, code", [("private", 0), ("shared;v=1", 2), ("Shared;v=1/in", 2)])
def test_a_path_parameter_does_not_get_round_a_lower_ceiling(etc, site, path, code):
    etc.baseline('[destinations]\n"http://127.0.0.1:1/" = "confidential"\n"http://127.0.0.1:1/shared" = "public"')
    site.config["http"] = {"api": {"url": f"http://127.0.0.1:1/{path}", "allow": ["GET /*"], "ceiling": "confidential"}}
    run = site.run()
    assert run.code == code and (BASELINE in run.stderr) == (code == 2)
