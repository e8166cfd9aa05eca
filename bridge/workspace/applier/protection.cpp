#include "bridge/workspace/applier/protection.hpp"

#include <algorithm>

#include "common/files/tree.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::workspace {
namespace {

// In lower case, which is how paths are compared: some file systems ignore case.
// No pattern ends in a slash, since a link can stand in for a folder.
constexpr std::string_view run_later = R"(
# Cordon
cordon.toml
*.cedar
# git
.gitattributes
.gitmodules
.gitconfig
.githooks
.husky
.pre-commit-config.y*ml
lefthook.y*ml
.lefthook*
# Shells and version managers
.bashrc
.bash_profile
.bash_login
.bash_logout
.profile
.zshrc
.zshenv
.zprofile
.zlogin
config.fish
.envrc
.mise.toml
mise.toml
.ripgreprc
.gdbinit
# Editors and agents
.vscode
*.code-workspace
.idea
.zed
.exrc
.nvim.lua
.dir-locals.el
.devcontainer
.devcontainer.json
.mcp.json
.claude
.codex
.agents
.cursor
.cursorrules
.gemini
.opencode
opencode.json
opencode.jsonc
agents.md
agents.override.md
claude.md
claude.local.md
gemini.md
# CI
.github
.gitlab
.gitlab-ci.yml
.circleci
.buildkite
.travis.yml
azure-pipelines.yml
jenkinsfile
codeowners
# Package manifests, lock files and the settings of their tools
package.json
package-lock.json
npm-shrinkwrap.json
.npmrc
yarn.lock
.yarn
.yarnrc
.yarnrc.yml
pnpm-lock.yaml
pnpm-workspace.yaml
.pnpmfile.cjs
bun.lock
bun.lockb
bunfig.toml
deno.json
deno.lock
pyproject.toml
setup.py
setup.cfg
requirements*.txt
pipfile
pipfile.lock
poetry.lock
uv.lock
uv.toml
pip.conf
cargo.toml
cargo.lock
.cargo
go.mod
go.sum
go.work
gemfile
gemfile.lock
*.gemspec
composer.json
composer.lock
pom.xml
.mvn
*.gradle
*.gradle.kts
gradle-wrapper.properties
mix.exs
mix.lock
nuget.config
)";

}  // namespace

Protection::Protection(int project, std::vector<std::string> own, Patterns allowed)
    : project_(project),
      own_(std::move(own)),
      listed_(Patterns::parse(run_later)),
      allowed_(std::move(allowed)) {}

// git takes any folder with a HEAD in it for a repository, and obeys the `config` and the hooks beside it.
bool Protection::is_in_bare_repository(std::string_view path) const {
    const std::string name = ascii_lower(last_name(path));
    if (name == "head") return true;
    do {
        path = parent_of(path);
        const auto head = stat_beneath(project_, join_path(path, "HEAD"));
        if (head && !S_ISDIR(head->st_mode)) return true;
    } while (!path.empty());
    return false;
}

bool Protection::forbids(const std::string& path) const {
    if (allowed_.covers(path, false) || MUTATED(apply_protection)) return false;
    // A commit can change what lies beside a project that is only a part of its repository.
    if (path.starts_with("../")) return true;
    const std::string lower = ascii_lower(path) + "/";
    // A link in place of a folder above one of them would replace it too.
    const auto touches = [&lower](const std::string& own) {
        const std::string other = ascii_lower(own) + "/";
        return lower.starts_with(other) || other.starts_with(lower);
    };
    return listed_.covers(ascii_lower(path), false) || std::ranges::any_of(own_, touches) ||
           is_in_bare_repository(path);
}

}  // namespace cordon::workspace
