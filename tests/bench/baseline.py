"""What a baseline adds to a run."""
import subprocess
import time

from harness.organisation import Etc

BASELINE = """
min_label = "confidential"
exclude = ["*.tfstate", "*.pem", "vault/"]
policy = ["org.cedar"]
approvers = "secops"
[destinations]
""" + "".join(f'"https://api{number}.example/" = "confidential"\n' for number in range(20))
RULES = "permit(principal, action, resource);\n" + "".join(
    f'forbid(principal, action, resource == Resource::"tool{number}") when {{ context.user == "alice" }};\n'
    for number in range(10))


def measure(empty_site, in_turns, row):
    site = empty_site()
    site.config["agent"]["command"] = ["/bin/true"]
    run = ["run", site.save(), "--input", site.write("input", "{}")]

    def milliseconds(bound):
        (etc.cordon / "baseline.toml").unlink(missing_ok=True)
        if bound:
            etc.baseline(BASELINE)
        began = time.perf_counter()
        assert site.cordon(*run, stdout=subprocess.DEVNULL).returncode == 0
        return [(time.perf_counter() - began) * 1000]

    (site.folder / "etc").mkdir()
    with Etc(site.folder / "etc").mounted() as etc:
        etc.write("org.cedar", RULES)
        times = in_turns(200, bound=lambda: milliseconds(True), free=lambda: milliseconds(False))
    row("A run under a baseline", times["bound"][0], "with none", times["free"][0], "ms", difference=True)
