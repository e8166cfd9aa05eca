#include "inspector/config/tags.hpp"

#include <algorithm>
#include <cctype>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"

namespace cordon::inspector {

std::vector<Parameter> read_tags(const std::vector<std::string>& words) {
    constexpr std::size_t max_tags = 32, max_key = 64, max_value = 256;
    const auto fits_a_key = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
    };
    if (words.size() > max_tags) reject("a run has at most {} tags; remove some", max_tags);
    std::vector<Parameter> tags;
    for (const std::string& word : words) {
        const std::string key = word.substr(0, word.find('='));
        if (key == word || key.empty() || key.size() > max_key || !std::ranges::all_of(key, fits_a_key)) {
            reject(
                R"(--tag takes KEY=VALUE, such as customer=c-17; a key is 1 to {} letters, digits, "_", "." or "-")",
                max_key);
        }
        const std::string value = word.substr(key.size() + 1);
        // An unset shell variable must not make a run that nobody can find.
        if (value.empty() || value.size() > max_value || printable(value) != value ||
            value.find_first_of("\n\t") != value.npos)
            reject("--tag {}: give one line of UTF-8, of 1 to {} bytes", key, max_value);
        if (std::ranges::count(tags, key, &Parameter::name) != 0)
            reject("--tag {} is given twice; keep one", key);
        tags.push_back({key, value});
    }
    return tags;
}

}  // namespace cordon::inspector
