// What a run or a login has stored is read, or is refused as damaged.
#include <algorithm>
#include <stdexcept>
#include <string>

#include "bridge/workspace/history.hpp"
#include "bridge/workspace/surveyor/settings.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "inspector/oauth/store.hpp"
#include "tests/fuzz/scratch.hpp"

namespace cordon::fuzz {
namespace {

// A manifest that is read and written again stays as it is from then on.
void check_manifest(std::string_view input) try {
    const Scratch scratch;
    const Fd folder = scratch.folder(".");
    workspace::write_file(folder.get(), "manifest",
                          workspace::start_records("cordon-baseline").append(input));
    workspace::Baseline::read(scratch.path()).write(folder.get());
    const auto first = read_file(folder.get(), "manifest", 1 << 20);
    workspace::Baseline::read(scratch.path()).write(folder.get());
    HOLDS(first && first == read_file(folder.get(), "manifest", 1 << 20));

    workspace::write_file(folder.get(), "applied/0",
                          workspace::start_records("cordon-applied").append(input));
    const workspace::History history(scratch.path());
    HOLDS(history.steps.size() <= 1 && !history.pending);
} catch (const workspace::Trouble& trouble) {
    HOLDS(!trouble.message.empty());
} catch (const std::out_of_range&) {
    return;  // A role reports this as damage too.
}

Seeds manifest_seeds() {
    std::string text;
    for (const Record& record : std::vector<Record>{{"project", "/a", "", "1"},
                                                    {"store", "/a/.git/objects", "/b"},
                                                    {"repository", "/a", "/a/.git", "/a/.git", "", "0a"},
                                                    {"borrows", "0"},
                                                    {"exception", "c", "1", "d"},
                                                    {"file", "c", "100644", "0a", "100755", "0b"},
                                                    {"hidden", ".env"}})
        append_record(text, record);
    return {text};
}

// No value of a login can leave its line in a header or in the keeper's answer.
void check_login(std::string_view input) try {
    const Scratch scratch;
    const Endpoint endpoint{.url = "u", .oauth = OAuth{.server = "s"}};
    workspace::write_file(scratch.folder("logins").get(),
                          "s-" + Sha256().add("u").hex().substr(0, 16) + ".json", input);
    const auto login = inspector::oauth::Store(scratch.path(), endpoint).read();
    HOLDS(login && !login->access_token.empty());
    const std::string sent =
        login->access_token + login->refresh_token + login->client_id + login->token_endpoint;
    HOLDS(std::ranges::all_of(sent, [](char c) { return c >= ' ' && c <= '~'; }));
} catch (const Failure& failure) {
    HOLDS(failure.message.contains("cordon login"));
}

Seeds login_seeds() {
    return {
        R"({"format":1,"url":"u","access_token":"a","refresh_token":"b\u0041","server_scope":"loopback","due":1})"};
}

// Whatever stands around it, an address loses its password.
void check_git_logins(std::string_view input) {
    Choices choices{input};
    const std::string before(choices.part());
    if (input.contains("swordfish")) return;
    const std::string text = before + " https://me:swordfish@git.invalid/" + std::string(choices.rest);
    HOLDS(workspace::may_hold_credential(text) && !workspace::without_logins(text).contains("swordfish"));
}

const Target manifest_target("manifest", check_manifest, manifest_seeds);
const Target login_target("login", check_login, login_seeds);
const Target git_logins_target("git_logins", check_git_logins,
                               [] { return Seeds{as_part("ssh://git@a.invalid?b") + "c?d=e://f@g"}; });

}  // namespace
}  // namespace cordon::fuzz
