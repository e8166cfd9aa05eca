// No stored journal, whatever its bytes, puts a file outside the folder that it is unpacked into. Records
// read back as they were written.
#include "bridge/workspace/journal.hpp"
#include "bridge/workspace/surveyor/settings.hpp"
#include "tests/fuzz/scratch.hpp"

namespace cordon::fuzz {
namespace {

using workspace::Item;

std::string journal_frame(std::string_view word, std::string_view bytes) {
    return std::string(word) + ' ' + std::to_string(bytes.size()) + '\n' + std::string(bytes);
}

// The input is the members of one checkpoint, and also a HOME of format 1.
void check_journal(std::string_view input) {
    const Scratch scratch;
    const Fd store = scratch.folder("store");
    const Fd outside = scratch.folder("outside");
    workspace::write_file(store.get(), "changes.0", "");
    workspace::write_file(store.get(), "changes.1",
                          std::string(workspace::journal_kind) + "1\n" + journal_frame("paths", "") +
                              journal_frame("piece", input) + journal_frame("end", ""));
    workspace::write_file(store.get(), "archive",
                          "cordon-home 1 " + std::to_string(input.size()) + '\n' + std::string(input));
    try {
        const workspace::Layer layer = workspace::open_layer(
            scratch.path() / "store", workspace::Part::changes, scratch.path() / "store/layer");
        for (const auto& [path, item] : layer.items) HOLDS(is_plain_path(path));
    } catch (const workspace::Trouble& trouble) {
        HOLDS(!trouble.message.empty());
    }
    try {
        const Fd archive = open_beneath(store.get(), "archive", O_RDONLY);
        std::ignore = workspace::open_home_archive(archive.get(), scratch.path() / "store/home");
    } catch (const workspace::Trouble& trouble) {
        HOLDS(!trouble.message.empty());
    }
    HOLDS(list_beneath(outside.get(), "")->empty());
    HOLDS(list_beneath(scratch.folder(".").get(), "")->size() == 2);
}

Seeds journal_seeds() {
    const auto member = [](const std::string& path, Item::Kind kind, const std::string& content) {
        return workspace::member_head(path, {kind, 0644, content.size()}) + content + workspace::member_whole;
    };
    return {member("project", Item::Kind::folder, "") + member("project/a", Item::Kind::file, "text") +
                member("project/out", Item::Kind::link, "../../../outside") +
                member("project/out/b", Item::Kind::file, "x") + member("project/a", Item::Kind::gone, ""),
            "16877 0 1 0\na33188 5 3 4\na/btext41471 0 1 16\nl../../../outside33188 0 3 0\nl/c"};
}

void check_records(std::string_view input) {
    std::string again;
    const auto records = parse_records(input);
    for (const Record& record : records.value_or(std::vector<Record>())) append_record(again, record);
    HOLDS(!records || parse_records(again) == records);
    HOLDS(workspace::without_logins(std::string(input)).size() <= input.size());
}

Seeds records_seeds() {
    std::string text;
    append_record(text, {"changed", "a b\n"});
    append_record(text, {"notice", "https://me:token@example.invalid/x?key=1 ssh://git@example.invalid"});
    return {text};
}

const Target journal_target("journal", check_journal, journal_seeds);
const Target records_target("records", check_records, records_seeds);

}  // namespace
}  // namespace cordon::fuzz
