#include "inspector/config/parameters.hpp"

#include <fcntl.h>

#include <ranges>
#include <set>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/suggest.hpp"

namespace cordon::inspector {
namespace {

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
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
        const std::string_view value = trimmed(line.substr(split + 1));
        // A shell would drop them. Kept in silence, they would make a value that no rule matches.
        if (value.starts_with('"') || value.starts_with('\''))
            reject("{}:{}: write the value without quotes", file, number);
        settings.push_back(fmt::format("{}={}", trimmed(line.substr(0, split)), value));
    }
    return settings;
}

}  // namespace

void set_parameters(Plan& plan, const std::vector<std::string>& settings, const std::string& file) {
    std::vector<std::string> all = read_settings(file);
    all.insert(all.end(), settings.begin(), settings.end());
    constexpr std::size_t max_value = 4096;
    Words names;
    for (const Parameter& parameter : plan.parameters) names.emplace_back(parameter.name);
    std::set<std::string> given;
    for (const std::string& setting : all) {
        const std::size_t split = setting.find('=');
        if (split == setting.npos) reject("--set takes NAME=VALUE, such as --set customer=c-17");
        const std::string name = setting.substr(0, split);
        const auto parameter = std::ranges::find(plan.parameters, name, &Parameter::name);
        if (parameter == plan.parameters.end())
            reject("--set {}: policy.params has no such name; {}", name, suggest(name, names));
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
