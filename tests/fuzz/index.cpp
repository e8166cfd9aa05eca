// However the index of a search is damaged, it gives a run's own text or nothing, and takes new entries.
#include "gatewayd/reader/index.hpp"

#include <map>

#include "tests/fuzz/scratch.hpp"

namespace cordon::fuzz {
namespace {

// By the run's name, which also serves as its stamp.
using RunTexts = std::map<std::string, std::string>;

void keep_in(reader::Index& index, const std::string& run, std::string_view text) {
    index.begin(run);
    index.append(text.substr(0, text.size() / 2));
    index.append(text.substr(text.size() / 2));
    index.commit(run);
}

bool gives(reader::Index& index, const std::string& run, std::string_view text) {
    if (!index.is_current(run, run)) return false;
    std::string given;
    HOLDS(index.replay(run, [&given](std::string_view piece) { given += piece; }) && given == text);
    return true;
}

// Each edit replaces some bytes with others, so it can also cut, insert and append.
void damage_index(const Fd& folder, Choices& edits) {
    std::string bytes = read_file(folder.get(), ".index", 1 << 20).value();
    while (!edits.rest.empty()) {
        const std::size_t at = edits.number() % (bytes.size() + 1), removed = edits.byte();
        bytes.replace(at, removed, edits.bytes(edits.byte()));
    }
    const Fd file(::openat(folder.get(), ".index", O_WRONLY));
    HOLDS(write_all(file.get(), bytes) && ::ftruncate(file.get(), std::ssize(bytes)) == 0);
}

void check_index(std::string_view input) {
    Choices choices{input};
    RunTexts texts;
    for (const char* run : {"a", "ab", "0123456789ab"}) texts[run] = choices.part();
    static const Scratch state;
    std::filesystem::remove(state.path() / ".index");
    {
        reader::Index first(state.path());
        for (const auto& [run, text] : texts) keep_in(first, run, text);
    }
    const bool intact = choices.rest.empty();
    damage_index(state.folder("."), choices);
    {
        reader::Index damaged(state.path());
        for (const auto& [run, text] : texts) {
            if (gives(damaged, run, text)) continue;
            HOLDS(!intact);
            keep_in(damaged, run, text);
        }
        damaged.compact();
    }
    reader::Index mended(state.path());
    for (const auto& [run, text] : texts) HOLDS(gives(mended, run, text) && !mended.is_current(run, "later"));
}

Seeds index_seeds() {
    const std::string texts = as_part("one\n") + as_part("") + as_part("tag\t\"a=b\"\n");
    // A head is 16 bytes of name, 16 of checksum and 8 of size.
    return {texts, texts + as_number(40) + "\1\1x", texts + as_number(32) + "\1\1\x2c",
            texts + as_number(45) + "\1\1/", texts + as_number(100) + '\xff'};
}

const Target index_target("index", check_index, index_seeds);

}  // namespace
}  // namespace cordon::fuzz
