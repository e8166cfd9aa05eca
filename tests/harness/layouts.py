"""One small project, in each of the ways in which git can hold it."""
from harness.workspace import project_kept

FILL = """mkdir -p src/utils lib; seq 1 20 >src/a; seq 21 40 >src/utils/b; seq 41 60 >lib/tracked; echo lib/ >.gitignore
git add -A; git add -f lib/tracked; git commit -qm first"""
SUBMODULE = "git -c protocol.file.allow=always submodule -q add ../source inner; git commit -qm inner"
SOURCE = f"git init -q -b main source; (cd source; {FILL})"
# Each runs in an empty folder, and leaves the project at the path beside it.
LAYOUTS = {
    "plain": (f"git init -q -b main project; cd project; {FILL}", "project"),
    "packed": (f"git init -q -b main project; cd project; {FILL}; git tag -am one v1; git gc -q", "project"),
    "split index": (f"git init -q -b main project; cd project; git config core.splitIndex true; {FILL}", "project"),
    "index 4": (f"git init -q -b main project; cd project; git config feature.manyFiles true; {FILL}", "project"),
    "sha256": (f"git init -q -b main --object-format=sha256 project; cd project; {FILL}", "project"),
    "sparse": (f"git init -q -b main project; cd project; mkdir far; echo far >far/file; {FILL}\n"
               "git sparse-checkout set --sparse-index src lib", "project"),
    "worktree": (f"{SOURCE}; git -C source worktree add -q -b work ../project", "project"),
    "bare with worktrees": (f"{SOURCE}; git clone -q --bare source all.git; git -C all.git worktree add -q main main",
                            "all.git/main"),
    "separate": (f"git init -q -b main --separate-git-dir store project; cd project; {FILL}", "project"),
    "borrowing": (f"{SOURCE}; git clone -q --shared source project", "project"),
    "shallow": (f"{SOURCE}; git -C source commit -qm more --allow-empty\n"
                'git clone -q --depth 1 "file://$PWD/source" project', "project"),
    "folder": (f"git init -q -b main outer; cd outer; echo '*.tmp' >.gitignore; echo beside >sibling; mkdir package\n"
               f"cd package; {FILL}", "outer/package"),
    "with submodule": (f"{SOURCE}; git init -q -b main project; cd project; {FILL}; {SUBMODULE}", "project"),
    "a submodule": (f"{SOURCE}; git init -q -b main outer; cd outer; {SUBMODULE}", "outer/inner"),
}


def build(project, name, layout):
    """Gives the project's path."""
    script, path = LAYOUTS[layout]
    project.shell(f"mkdir '{name}'; cd '{name}'\n{script}", cwd=project.site.folder / "data")
    return project.site.folder / "data" / name / path


def lay_out(make_site, way, layout):
    project = project_kept(make_site, way)
    project.path = build(project, "my work", layout)
    project.site.config["workspace"]["path"] = project.path
    return project
