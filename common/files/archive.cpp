#include "common/files/archive.hpp"

#include <charconv>

#include "common/files/tree.hpp"
#include "common/protocol/collection.hpp"

namespace cordon::archive {
namespace {

bool take_number(std::string_view& text, std::uint64_t& number, char separator) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(end - text.data());
    if (error != std::errc() || !text.starts_with(separator)) return false;
    text.remove_prefix(1);
    return true;
}

bool take_bytes(std::string_view& text, std::string_view& bytes, std::uint64_t size) {
    if (size > text.size()) return false;
    bytes = text.substr(0, size);
    text.remove_prefix(size);
    return true;
}

}  // namespace

void append(std::string& archive, const Member& member) {
    archive += std::to_string(member.mode) + " " + std::to_string(member.modified) + " ";
    archive += std::to_string(member.path.size()) + " " + std::to_string(member.content.size()) + "\n";
    archive.append(member.path).append(member.content);
}

std::optional<std::vector<Member>> parse(std::string_view archive) {
    std::vector<Member> members;
    while (!archive.empty()) {
        Member member;
        std::uint64_t path_size = 0;
        std::uint64_t content_size = 0;
        const bool whole =
            take_number(archive, member.mode, ' ') && take_number(archive, member.modified, ' ') &&
            take_number(archive, path_size, ' ') && take_number(archive, content_size, '\n') &&
            take_bytes(archive, member.path, path_size) && take_bytes(archive, member.content, content_size);
        const std::uint64_t type = member.mode & ~std::uint64_t{0777};
        const bool known = type == S_IFDIR || type == S_IFREG || type == S_IFLNK;
        const bool in_order = members.empty() || members.back().path < member.path;
        if (!whole || !known || !in_order || !is_plain_path(member.path)) return std::nullopt;
        if (members.size() == collection::max_files) return std::nullopt;
        members.push_back(member);
    }
    return members;
}

}  // namespace cordon::archive
