"""`cordon scope`: no verdict is better than its evidence."""
import json
import tomllib

import pytest

from harness.site import ROOT

EXAMPLE = ROOT / "config/scope/order_create.toml"
PATHS = list(tomllib.loads(EXAMPLE.read_text())["paths"])
CLAIMS = ["authorization", "correlation", "observation", "mediation"]
VERDICTS = {"authorization", "correlation", "observation", "complete_mediation", "completeness"}


def own(keep=lambda path, claim: True, **keys):
    return {"kind": "effect-evidence", "effect": "order_create",
            "paths": [{"path": path, "claim": claim, "result": "holds", "source": "a test"}
                      for path in PATHS for claim in CLAIMS if keep(path, claim)],
            "inventory": {"paths": PATHS, "result": "holds", "source": "a review"}, **keys}


def probes(status, route="endpoint"):
    return {"kind": "cordon-selftest", "probes": [{"id": "tcp4", "route": route, "status": status}]}


def scope(site, *evidence, file=EXAMPLE, options=("--json",)):
    files = [site.write(f"evidence{i}.json", json.dumps(each)) for i, each in enumerate(evidence)]
    return site.cordon("scope", *(word for each in files for word in ("--evidence", each)), file, *options)


def asserted(done):
    report = json.loads(done.stdout)
    verdicts = {**report["claims"], "completeness": report["path_set_completeness"]}
    assert set(verdicts) == VERDICTS and report["independently_assessed"] is False
    for each in verdicts.values():
        assert each["verdict"] == ("NOT ESTABLISHED" if each["gaps"] else "ASSERTED")
    return {name for name, each in verdicts.items() if not each["gaps"]}


def test_the_worked_example(site):
    evidence = json.loads(EXAMPLE.with_suffix(".evidence.json").read_text())
    said = scope(site, evidence, probes("pass"), options=()).stdout
    for line in ["billing_service (deployment-side)", "orders_api (agent-side, endpoint)", "analogue only: tcp4 pass",
                 "ASSERTED         authorization", "NOT ESTABLISHED  completeness of the path set",
                 "NOT ESTABLISHED  complete mediation: NON_BYPASSABILITY(cordon, order_create)",
                 "billing_service: no effect-specific evidence of mediation"]:
        assert line in said
    assert asserted(scope(site)) == set()


def test_full_evidence_is_asserted_and_never_verified(site):
    assert asserted(scope(site, own())) == VERDICTS
    done = scope(site, own(), probes("pass"), options=())
    assert done.returncode == 0 and "verified" not in done.stdout.lower() and "has not assessed" in done.stdout


def test_one_path_without_evidence_leaves_mediation_and_completeness_open(site):
    analogues = [probes("pass", route) for route in ("gateway", "endpoint", "file", "subprocess", "deployment")]
    for lacking in PATHS:
        found = asserted(scope(site, own(lambda path, claim: path != lacking), *analogues))
        assert found == (set() if lacking == "order_tool" else {"authorization", "correlation"})


def test_the_four_claims_do_not_stand_in_for_each_other(site):
    for only in CLAIMS:
        found = asserted(scope(site, own(lambda path, claim: claim == only)))
        assert found == {"completeness", only.replace("mediation", "complete_mediation")}


def test_the_inventory_needs_evidence_for_exactly_these_paths(site):
    absent = own()
    inventory = absent.pop("inventory")
    for evidence in [absent, own(inventory={**inventory, "paths": PATHS[1:]}),
                     own(inventory={**inventory, "paths": [*PATHS, "admin_console"]}),
                     own(inventory={**inventory, "result": "fails"})]:
        assert asserted(scope(site, evidence)) == VERDICTS - {"completeness", "complete_mediation"}


@pytest.mark.parametrize("against", [
    probes("fail"), probes("fail", "supervision"), probes("fail", "diagnostics"),
    own(paths=[{"path": "billing_service", "claim": "mediation", "result": "fails", "source": "it writes"}])])
def test_evidence_against_outweighs_evidence_for(site, against):
    done = scope(site, own(), against)
    assert done.returncode == 1 and asserted(done) == VERDICTS - {"complete_mediation"}


def test_a_slip_is_an_error_and_never_evidence(site):
    item = own()["paths"][0]
    for evidence, cause in [(own(effect="refund"), 'for the effect "refund"'), ([], 'no "kind"'),
                            (own(paths=[{**item, "path": "order_tol"}]), 'did you mean "order_tool"'),
                            (own(paths=[{**item, "result": "verified"}]), 'unknown result "verified"'),
                            (own(paths=[{**item, "source": " "}]), 'item 1 of paths: "source" must be there'),
                            (own(inventry={}), 'did you mean "inventory"'), (probes("ok"), 'unknown status "ok"')]:
        done = scope(site, evidence)
        assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
    for text, cause in [('[effect]\nname = "x"', "declare 1 to 1000 paths"),
                        ('[effect]\nname = "x"\n[paths.a]\nkind = "files"', 'scope.toml:4: paths.a.kind: unknown')]:
        done = scope(site, file=site.write("scope.toml", text))
        assert done.returncode == 2 and cause in done.stderr


def test_a_files_text_cannot_pass_for_a_verdict(site):
    forged = "x\nASSERTED         complete mediation\x1b[2J"
    said = scope(site, own(paths=[{**own()["paths"][0], "claim": "observation", "source": forged}]), options=()).stdout
    assert "\nASSERTED  " not in said and "\x1b" not in said
