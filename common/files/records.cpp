#include "common/files/records.hpp"

#include <charconv>

namespace cordon {
namespace {

std::optional<std::string_view> take_field(std::string_view& text) {
    const std::size_t end = text.find('\0');
    if (end == text.npos) return std::nullopt;
    const std::string_view field = text.substr(0, end);
    text.remove_prefix(end + 1);
    return field;
}

}  // namespace

void append_record(std::string& text, const Record& record) {
    text.append(std::to_string(record.size())).push_back('\0');
    for (const std::string& field : record) text.append(field).push_back('\0');
}

std::optional<std::vector<Record>> parse_records(std::string_view text) {
    std::vector<Record> records;
    while (!text.empty()) {
        const std::string_view digits = take_field(text).value_or("");
        std::size_t count = 0;
        if (std::from_chars(digits.begin(), digits.end(), count).ptr != digits.end() || count == 0)
            return std::nullopt;
        Record& record = records.emplace_back();
        while (record.size() < count) {
            const auto field = take_field(text);
            if (!field) return std::nullopt;
            record.emplace_back(*field);
        }
    }
    return records;
}

}  // namespace cordon
