"""Evidence after an operator's slip, or an edit to a stored run."""
import contextlib
import json
import sqlite3

from harness.stored import calls, sign, transcribe, verify, write_run


def edit_rows(folder, statement):
    with contextlib.closing(sqlite3.connect(folder / "audit.db")) as database:
        assert database.execute(statement).rowcount > 0
        database.commit()


def test_no_output_overwrites_a_key_a_secret_or_a_policy(site):
    sign(site), transcribe(site)
    site.policy("permit(principal, action, resource);")
    site.write("ca.pem", "certificate")
    for name in ("token", "password"):
        site.write(name, "synthetic").chmod(0o600)
    site.server(env={"PASSWORD": {"file": "password"}})
    site.config["telemetry"] = {"otlp": "https://127.0.0.1:1", "ca_file": "ca.pem",
                                "headers": {"Authorization": {"file": "token"}}}
    (site.folder / "link").symlink_to("audit.key")
    for name in ("audit.key", "link", "audit.key.pub", "auditor.pub", "policy.cedar", "ca.pem", "token", "password"):
        before = (site.folder / name).read_bytes()
        for flag in ("--report", "--output"):
            done = site.cordon("run", site.save(), flag, name)
            assert done.returncode == 2 and f"{flag} would overwrite" in done.stderr, done.stderr
            assert (site.folder / name).read_bytes() == before


def test_show_and_search_tell_of_an_edited_row(site):
    auditor = transcribe(site)
    folder = site.run().folder
    assert site.cordon("audit", "show", folder).stderr == site.cordon("audit", "search").stderr == ""
    edit_rows(folder, "UPDATE audit SET sink = 'other' WHERE sink = 'result'")
    for command, code in ((["show", folder], 0), (["show", folder, "--key", auditor], 1),
                          (["search", "--sink", "result"], 1)):
        done = site.cordon("audit", *command)
        assert done.returncode == code and "tampered: row" in done.stderr


def test_a_report_cannot_take_another_ending_or_shed_its_labels(site):
    run = site.run()
    report = run.report
    for edit, status in (({"first_cause": "completed", "ending": "agent_failed", "exit_code": 4}, "tampered"),
                         ({"labels": "public", "untrusted": None}, "tampered"),
                         ({"labels": None, "untrusted": None}, "tampered"), ({"untrusted": None}, "tampered"),
                         ({"first_cause": "completed", "ending": "cleanup_failed", "exit_code": 6}, "intact")):
        (run.folder / "report.json").write_text(json.dumps({**report, **edit}))
        assert verify(site, run.folder, "--strict") == (status, int(status != "intact")), edit


def test_the_signing_key_may_be_read_by_its_group_and_may_not_open_the_transcript(site):
    public = sign(site)
    (site.folder / "audit.key").chmod(0o440)
    assert site.run().code == 0
    site.config["transcript"] = {"ceiling": "confidential", "recipient": public}
    for command in ("run", "check"):
        done = site.cordon(command, site.save())
        assert done.returncode == 2 and "also transcript.recipient" in done.stdout + done.stderr


def test_search_names_an_erased_run(site):
    folder = write_run(site.state / ("a" * 12), calls(1))
    (folder / "audit.db").unlink()
    (folder / "report.json").write_text("")
    for options in ([], ["--since", "1d"]):
        done = site.cordon("audit", "search", *options)
        assert done.returncode == 1 and folder.name in done.stderr


def test_a_mistyped_reason_is_an_error(site):
    write_run(site.state / ("a" * 12), calls(1))
    done = site.cordon("audit", "search", "--reason", "sink_cieling")
    assert done.returncode == 2 and 'did you mean "sink_ceiling"' in done.stderr
    for reason in ("policy", "deadline", "changed", "stale", "too_many_connections"):
        assert site.cordon("audit", "search", "--reason", reason).returncode == 0


def test_check_and_the_page_name_a_transcript_that_closes_a_sink(site):
    transcribe(site, ceiling="public")
    site.tool("lookup", "echo")
    checked = site.cordon("check", site.save()).stdout
    assert any("sink lookup" in line and "transcript.ceiling" in line for line in checked.splitlines()), checked
    page = site.cordon("audit", "html", site.run().folder).stdout
    assert "The transcript&#39;s ceiling does not admit" in page
