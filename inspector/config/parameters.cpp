#include "inspector/config/parameters.hpp"

#include <fcntl.h>

#include <ranges>
#include <set>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "common/text/suggest.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {
namespace {

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// What a person does not see, or sees as a plain space, in a value that was pasted from a page.
bool has_invisible_character(std::string_view text) {
    return visible(text) != text || text.contains("\u00a0") || text.contains("\u202f");
}

// A quote or a comment that was kept in silence would make a value that no rule matches.
std::string_view read_value(std::string_view text, std::string_view place) {
    if (has_invisible_character(text))
        reject("{}: the value is not UTF-8, or holds a character that cannot be seen; type it again", place);
    if (text.size() > 1 && text.starts_with('"') && text.find_first_of("\"\\", 1) == text.size() - 1 &&
        text.ends_with('"'))
        return text.substr(1, text.size() - 2);
    for (const std::string_view quote : {"\"", "'", "\u201c", "\u201e", "\u2018"}) {
        if (text.starts_with(quote))
            reject("{}: write the value without quotes, or in plain double quotes with no escape or comment",
                   place);
    }
    for (const std::string_view comment : {" #", "\t#", " ;", "\t;"}) {
        if (text.contains(comment) || text.starts_with(comment[1]))
            reject("{}: put a comment on a line of its own, or the value in double quotes", place);
    }
    return text;
}

std::vector<std::string> read_settings(const std::string& file) {
    if (file.empty()) return {};
    const auto text = read_file(AT_FDCWD, file, 1 << 20);
    if (!text) reject("{}: {}; name a readable file of at most 1 MiB with --set-file", file, last_error());
    if (text->contains('\0')) reject("{} is not UTF-8 text; save it as UTF-8", file);
    std::vector<std::string> settings;
    int number = 0;
    for (const auto piece : std::views::split(without_bom(*text), '\n')) {
        ++number;
        const std::string_view line = trimmed(std::string_view(piece));
        if (line.empty() || line.starts_with('#')) continue;
        const std::size_t split = line.find('=');
        if (split == line.npos || line.contains('\r'))
            reject("{}:{}: write one NAME=VALUE on each line, such as customer=c-17", file, number);
        const std::string_view value =
            read_value(trimmed(line.substr(split + 1)), fmt::format("{}:{}", file, number));
        settings.push_back(fmt::format("{}={}", trimmed(line.substr(0, split)), value));
    }
    return settings;
}

}  // namespace

void set_parameters(Plan& plan, const std::vector<std::string>& settings, const std::string& file) {
    std::vector<std::string> all = read_settings(file);
    all.insert(all.end(), settings.begin(), settings.end());
    constexpr std::size_t max_value = 4096;
    std::set<std::string> given;
    for (const std::string& setting : all) {
        const std::size_t split = setting.find('=');
        if (split == setting.npos) reject("--set takes NAME=VALUE, such as --set customer=c-17");
        const std::string name = setting.substr(0, split);
        const auto parameter = std::ranges::find(plan.parameters, name, &Parameter::name);
        if (parameter == plan.parameters.end())
            reject("--set {}: policy.params has no such name; {}", name,
                   suggest(name, names_of(plan.parameters)));
        if (!given.insert(name).second) reject("--set {} is given twice; keep one", name);
        parameter->value = setting.substr(split + 1);
        // An unset shell variable must not become a value that a rule could match.
        if (parameter->value.empty() || parameter->value.size() > max_value) {
            reject("--set {}: give a value of 1 to {} bytes", name, max_value);
        }
    }
    for (const Parameter& parameter : plan.parameters) {
        if (!given.contains(parameter.name))
            reject("the policy needs a value for {0}; add --set {0}=VALUE", parameter.name);
    }
}

}  // namespace cordon::inspector
