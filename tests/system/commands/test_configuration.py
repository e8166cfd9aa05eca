"""A wrong configuration is rejected with its file, its line and the fix, before anything starts."""
import pytest

GOOD = """\
[agent]
command = ["/usr/bin/python3", "-S", "/agent/main.py"]

[sandbox]
read_only = { "/agent" = "./agent" }

[labels]
input = "confidential"

[result]
ceiling = "confidential"
"""
SERVER = '[servers.crm]\ncommand = ["/bin/cat"]\nunmeasured = true\n'
MODEL = '[models.m]\napi = "openai-chat"\nallow = ["x"]\nceiling = "pii"\n'
TOOL = '[tools.{}]\nserver = "crm"\nceiling = "pii"\n'
HTTP = '[http.{}]\nurl = "http://127.0.0.1:2"\nallow = ["GET /"]\nceiling = "pii"\n'
LOCAL = 'url = "http://127.0.0.1:1/v1"\n'

CASES = [
    (GOOD.replace("command", "comand"), 2, 'did you mean "command"'),
    (GOOD.replace("[sandbox]", "[sandbx]"), 4, 'did you mean "sandbox"'),
    (GOOD.replace('input = "confidential"', 'input = "Confidental"'), 8, 'did you mean "confidential"'),
    (GOOD.replace('input = "confidential"', ""), 7, 'add input = "confidential" under [labels]'),
    (GOOD.replace("./agent", "./absent"), 5, "create it"),
    (GOOD.replace('"/agent" =', '"/usr/lib" ='), 5, "would hide"),
    (GOOD.replace("./agent", "."), 5, "would show the state folder"),
    (GOOD.replace('["/usr/bin/python3", "-S", "/agent/main.py"]', '"python3 main.py"'), 2, "a list of strings"),
    (GOOD.replace('"./agent" }', '"./agent"'), 5, "not valid TOML"),
    (GOOD + '[limits]\nmemory = "1 gigabyte"', 13, '"1GiB"'),
    (GOOD + "[limits]\nduration = 60", 13, '"30s"'),
    (GOOD + "[limits]\ncalls = -1", 13, "whole number"),
    (GOOD + '[limits]\nframe = "1GiB"', 13, "128 MiB"),
    (GOOD + "[labels.custom]\npii = 5", 13, "built in"),
    (GOOD + SERVER + '[tools.t]\nserver = "cmr"\nceiling = "pii"', 16, 'did you mean "crm"'),
    (GOOD + SERVER + '[tools.t]\nserver = "crm"', 15, "add ceiling"),
    (GOOD + SERVER + '[tools.result]\nserver = "crm"\nceiling = "pii"', 15, "reserved"),
    (GOOD + SERVER + TOOL.format("m") + MODEL + LOCAL, 15, "tools.m: [models.m] has this alias too"),
    (GOOD + SERVER + TOOL.format("m") + HTTP.format("m"), 15, "tools.m: [http.m] has this alias too"),
    (GOOD + MODEL + LOCAL + HTTP.format("m"), 12, "models.m: [http.m] has this alias too"),
    (GOOD + HTTP.format("ports") + '[ports]\nforward = [80]\nceiling = "pii"', 12, "a built-in sink has this alias"),
    (GOOD + SERVER + 'read = ["./input"]', 15, "would show the input"),
    (GOOD + SERVER + 'user = "root"', 15, "unprivileged"),
    (GOOD + SERVER + LOCAL, 13, "cannot go with url"),
    (GOOD + MODEL + LOCAL + 'key_file = "agent/main.py"', 5, "would show a key file"),
    (GOOD + MODEL + LOCAL + 'key_env = "ABSENT"', 17, "ABSENT is not set"),
    (GOOD + MODEL + LOCAL + 'key_env = "sk-hunter2"', 17, "not its value"),
    (GOOD + MODEL + 'url = "https://me:hunter2@127.0.0.1/v1"', 16, "cannot hold a password"),
    (GOOD + MODEL + 'url = "file:///etc/passwd"', 16, "https://"),
    (GOOD + '"\\u001b[2J" = 1', 12, "unknown key"),
    (GOOD + "a." * 100000 + "a = 1", 12, "dots"),
]


@pytest.mark.parametrize("text, line, fix", CASES, ids=[case[2] for case in CASES])
def test_the_error_has_file_line_and_fix(site, text, line, fix):
    site.write("mine.toml", text)
    run = site.run(config="mine.toml")
    assert (run.code, run.stdout, site.run_folders()) == (2, "", [])
    assert run.stderr.startswith(f"cordon: mine.toml:{line}:") and fix in run.stderr, run.stderr
    assert len(run.stderr.splitlines()) == 1 and "\x1b" not in run.stderr and "hunter2" not in run.stderr


def test_a_file_from_windows_works_from_another_folder(site):
    path = site.write("cordon.toml", b"\xef\xbb\xbf\r\n" + site.save().read_bytes().replace(b"\n", b"\r\n"))
    assert site.run(config=path, cwd="/").result == {}


def test_a_missing_or_huge_file_is_a_usage_error(site):
    for name in ("absent.toml", "/dev/zero", "agent"):
        run = site.run(config=name)
        assert run.code == 2 and "at most 1 MiB" in run.stderr


def test_no_server_may_reach_an_earlier_run_the_output_or_the_rules(site):
    earlier = site.run().folder
    site.write("rules/policy.cedar", "permit(principal, action, resource);")
    site.config["policy"] = {"files": ["rules/policy.cedar"]}
    for grants, cause in [({"read": [earlier]}, "a run's folder"), ({"write": ["rules"]}, "could rewrite"),
                          ({"write": ["cordon.toml"]}, "could rewrite"), ({}, "the run's stdout")]:
        site.server(**grants)
        with open(site.folder / ("result" if grants else "data/result"), "w") as output:
            run = site.run(stdout=output)
        assert run.code == 2 and cause in run.stderr


@pytest.mark.parametrize("key", ['"sk-hunter2"', "Bearer sk-hunter2", "OPENAI_API_KEY=sk-hunter2"])
def test_a_key_file_holds_the_key_alone(site, key):
    site.write("key", key)
    run = site.run(config=site.write("mine.toml", GOOD + MODEL + LOCAL + 'key_file = "key"'))
    assert run.code == 2 and "the key alone" in run.stderr and "hunter2" not in run.stderr
