"""The main job, end to end, against the real filesystem server."""
import hashlib
import json

from harness.site import CACHE

MODULES = CACHE / "peers/node_modules"
FILESYSTEM = MODULES / "@modelcontextprotocol/server-filesystem/dist/index.js"


def test_agent_reads_is_denied_a_public_sink_and_returns_its_result(any_site):
    site = any_site
    site.write("notes/plan.txt", "renew in March")
    site.config["servers"] = {"files": {
        "command": ["/usr/bin/node", FILESYSTEM, site.folder / "notes"], "measure": FILESYSTEM,
        "sha256": hashlib.sha256(FILESYSTEM.read_bytes()).hexdigest(), "read": [MODULES, "./notes"]}}
    site.tool("read", "read_text_file", server="files")
    site.tool("publish", "echo", ceiling="public")
    site.agent("""
        record = json.loads(first_line)
        result(note=call("read", {"path": record["path"]}), published=call("publish", record), record=record)
    """)
    record = {"secret": site.canary, "path": str(site.folder / "notes/plan.txt")}
    run = site.run(record)

    assert run.result == {
        "note": {"allowed": True, "response": "renew in March", "structured": {"content": "renew in March"}},
        "published": {"allowed": False, "response": None, "reason": "sink_ceiling"},
        "record": record}
    assert site.received() == []
    assert len(run.stderr.splitlines()) == 1 and "completed: 2 allowed, 1 denied" in run.stderr
    assert (run.ending, run.report["allowed"], run.report["denied"]) == ("completed", 2, 1)
    rows = run.audit()
    assert [(row["kind"], row.get("sink"), row.get("reason")) for row in rows if "call" in row] == [
        ("intent", "read", None), ("outcome", "read", None), ("denial", "publish", "sink_ceiling"),
        ("intent", "result", None), ("outcome", "result", None)]
    assert (rows[-1]["kind"], rows[-1]["reason"], rows[-1]["hash"]) == ("end", "completed", run.report["audit_head"])
    assert site.canary.encode() not in run.leftovers()
    assert sorted(file.name for file in run.folder.iterdir()) == ["audit.db", "report.json"]


def test_input_can_come_from_a_pipe(site):
    site.agent("result(got=json.loads(first_line))")
    child = site.spawn("run", site.save(), stdin=-1)
    assert json.loads(child.communicate('{"a": 1}')[0]) == {"got": {"a": 1}}


def test_both_runtimes_serve_frames_and_the_loopback(either_site):
    site = either_site
    site.tool("echo")
    site.agent("""result(frame=call("echo", {"a": 1}), mcp=mcp("tools/call", {"name": "echo"})["result"])""")
    assert site.run().result == {"frame": {"allowed": True, "response": '{"a": 1}'},
                                 "mcp": {"content": [{"type": "text", "text": "{}"}]}}
