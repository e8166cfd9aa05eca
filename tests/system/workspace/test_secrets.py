"""What looks like a secret is hidden unless the operator asks for it."""
import signal

from harness.workspace import PAUSE, paused

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----\n"
HIDDEN = [".env", ".env.local", "a/b/c/d/prod.env", "deploy/id_rsa", "build/tls.pem", "vendor/x/.npmrc"]


def test_secrets_are_hidden_at_any_depth_and_named(every_project):
    project, canary = every_project, every_project.site.canary
    shown = {".env.example": "", "tests/fixtures/server.key": "", ".npmrc": "fund=false\n", "ca.pem": CERTIFICATE}
    project.write({**shown, ".gitignore": "build/\nnode_modules/\n", "latest/secrets.yml": "", "tests/.env": ""})
    project.commit()
    project.write({**dict.fromkeys([*HIDDEN, "tests/.env"], canary), "node_modules/x/test.key": ""})
    script = f"grep -rl {canary} . || true; git status --short\n"
    script += "git commit -qam x --allow-empty; git show --format= --stat\n"
    run = project.run(script + "find . -name .git -prune -o -type f -printf '%P\\n'")
    assert set(run.stdout.split()) == {*shown, ".gitignore", "node_modules/x/test.key"}
    assert all(name in run.stderr for name in [*HIDDEN, "latest/secrets.yml", "tests/.env"]), run.stderr
    assert canary.encode() not in project.stored()


def test_include_shows_one_and_without_the_control_all_are_read(project):
    canary = project.site.canary
    project.write(dict.fromkeys(HIDDEN, canary))
    script = f"grep -rl {canary} . | sort"
    assert len(project.run(script, mutate=["workspace_secrets"]).stdout.split()) == len(HIDDEN)
    project.site.config["workspace"].update(include=["/.env", "id_rsa"], exclude=["deploy/"])
    assert project.run(script, "--include", "*.pem").stdout == "./.env\n./build/tls.pem\n"
    assert ".env.local" in project.site.cordon("check", project.site.save()).stdout


def test_the_agent_cannot_overwrite_or_remove_a_hidden_secret(project):
    project.write({".env": "precious", "dir/.env": "precious", "dir/file": ""})
    run = project.run("echo mine >.env; rm -r dir")
    assert "ignored: .env" in project.apply(run).stderr
    assert ".env: you and the agent each have" in project.apply(run, "--", ".env", code=1).stderr
    assert project.read(".env") == project.read("dir/.env") == "precious"
    assert project.run("cat .env", "--resume", "last").stdout == "mine\n"


def test_a_secret_that_is_made_or_replaced_during_the_run_stays_hidden(either_project):
    project = either_project.write({"deploy.key": "old"})
    run = project.start(f"{PAUSE}; cat .env .env.local deploy.key 2>/dev/null || true")
    waiting = paused(run)
    project.shell("echo new | tee .env .env.local >next; mv next deploy.key")
    waiting.send(signal.SIGUSR1)
    assert run.wait().code == 0 and run.stdout == ""


def test_a_staged_secret_a_proxys_login_and_git_crypts_key_are_hidden(project):
    canary = project.site.canary
    project.write({"prod.env": "old\n"}).commit().write({"prod.env": canary, ".env": canary})
    project.write({".git/git-crypt/keys/default": canary})
    project.shell(f"git add -A; git config http.proxy me:{canary}@proxy.invalid:3128")
    script = "git diff --cached; git status --short; git config -l; cat .git/git-crypt/keys/* 2>/dev/null || true"
    shown = project.run(script).stdout
    assert canary not in shown and ".env" not in shown
    assert project.run(script, "--include", "/.git/git-crypt").stdout.count(canary) == 1


def test_logins_in_gits_other_files_are_hidden_and_named(any_project):
    project, canary = any_project, any_project.site.canary
    address = f"https://me:{canary}@git.invalid/x"
    clones = ["node_modules/a/.git", "node_modules/@b/c/.git", "node_modules/a/node_modules/d/.git",
              "node_modules/.pnpm/e@1/node_modules/e/.git", "venv/site-packages/f/.git", "mirrors/g.git"]
    project.write({".gitignore": "node_modules/\nvenv/\n", "plain/.gitmodules": "url = https://git.invalid/tokens\n"})
    project.commit().shell("".join(f"git init -q --bare --template= {each}\n" for each in [*clones, "clean.git"]))
    project.shell("".join(f"git --git-dir {each} remote add origin {address}\n" for each in clones[1:]))
    project.shell(f"git --git-dir {clones[0]} config http.extraHeader 'Authorization: {canary}'")
    others = [".gitmodules", "sub/.lfsconfig", "node_modules/a/.gitmodules", "mirrors/g.git/FETCH_HEAD",
              "node_modules/a/.git/logs/HEAD", "node_modules/a/.git/modules/m/config"]
    project.write(dict.fromkeys(others, f"[lfs]\nurl = {address}\n"))
    script = f"grep -rl {canary} . || true; ls plain/.gitmodules clean.git/config"
    run = project.run(script + "; git --git-dir mirrors/g.git for-each-ref")
    assert run.stdout.split() == ["clean.git/config", "plain/.gitmodules"] and ".gitmodules" in run.stderr
    assert canary.encode() not in project.stored()
    assert len(project.run(script, "--include", "*").stdout.split()) == len(clones + others) + 2
