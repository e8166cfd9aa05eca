#include "gatewayd/guard/addresses.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "common/http/target.hpp"
#include "common/sys/pace.hpp"
#include "common/text/suggest.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::size_t longest_address = 254;

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

// Words joined by single dots, each of letters, digits and this punctuation.
bool is_dotted(std::string_view text, std::string_view punctuation) {
    const auto is_allowed = [punctuation](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.contains(c);
    };
    return !text.empty() && std::ranges::all_of(std::views::split(text, '.'), [&](const auto& word) {
        return !word.empty() && std::ranges::all_of(word, is_allowed);
    });
}

// Without "%" and "!", which ask a relay to pass the mail on, and "?", which marks an encoded word.
bool is_address(std::string_view text) {
    const std::size_t at = text.find('@');
    return at != text.npos && text.size() <= longest_address &&
           is_dotted(text.substr(0, at), "_-+='&#$*/^~") && is_dotted(text.substr(at + 1), "-");
}

// A server that cuts at commas, or looks for an "@", must find no address in a name.
bool is_display_name(std::string_view name) {
    const bool quoted = name.size() >= 2 && name.starts_with('"') && name.ends_with('"');
    if (quoted) name = name.substr(1, name.size() - 2);
    const std::string_view barred = quoted ? "@<>\"\\" : "@<>\"\\()[]:";
    const auto is_barred = [barred](char c) {
        return std::iscntrl(static_cast<unsigned char>(c)) != 0 || barred.contains(c);
    };
    // Unicode's compatibility forms turn these two into "@".
    return std::ranges::none_of(name, is_barred) && !name.contains("=?") && !name.contains("\uff20") &&
           !name.contains("\ufe6b");
}

std::optional<std::string> parse_mailbox(std::string_view text) {
    const std::size_t bracket = text.find('<');
    if (bracket != text.npos) {
        if (!text.ends_with('>') || !is_display_name(trimmed(text.substr(0, bracket)))) return std::nullopt;
        text = text.substr(bracket + 1, text.size() - bracket - 2);
    }
    return is_address(text) ? std::optional(json::fold_case(text)) : std::nullopt;
}

// Up to the first comma or semicolon that is not between quotes.
std::string_view take_mailbox(std::string_view& text) {
    std::size_t end = 0;
    for (bool quoted = false; end < text.size() && (quoted || (text[end] != ',' && text[end] != ';'));
         ++end) {
        if (text[end] == '"') quoted = !quoted;
    }
    const std::string_view mailbox = text.substr(0, end);
    text.remove_prefix(std::min(end + 1, text.size()));
    return trimmed(mailbox);
}

// `path` is what is left of the argument's name. Every spelling of a key counts, since a server may take any.
bool gather(const json::Value& value, std::string_view path, Addresses& found) {
    pace();
    if (value.is_null()) return true;
    if (value.is_array()) {
        return std::ranges::all_of(value.array(),
                                   [&](const json::Value& item) { return gather(item, path, found); });
    }
    if (path.empty()) {
        auto listed = value.is_string() ? parse_addresses(value.string()) : std::nullopt;
        if (listed) found.merge(*listed);
        return listed && found.size() <= max_addresses;
    }
    const std::size_t dot = std::min(path.find('.'), path.size());
    const std::string first = bare_name(path.substr(0, dot));
    const std::string whole = bare_name(path);
    return value.is_object() && std::ranges::all_of(value.object(), [&](const json::Member& member) {
               const std::string key = bare_name(member.key);
               if (key == whole) return gather(member.value, "", found);
               return key != first ||
                      gather(member.value, path.substr(std::min(dot + 1, path.size())), found);
           });
}

// A body can be JSON and a form at once, such as {"a":"&to=eve@evil.example&"}. Its type decides which it is.
bool reads_as_json(const Request& request, const json::Value& arguments) {
    const auto type = std::ranges::find(request.headers, "content-type", &json::Member::key);
    if (type == request.headers.end() || arguments.find("body") == nullptr) return false;
    const std::string_view given = type->value.string();
    const std::string media = json::fold_case(trimmed(given.substr(0, given.find(';'))));
    return media == "application/json" ||
           (media.starts_with("application/") && media.ends_with("+json") && !media.contains(','));
}

}  // namespace

std::optional<Addresses> parse_addresses(std::string_view text) {
    Addresses found;
    while (!text.empty()) {
        pace();
        const std::string_view mailbox = take_mailbox(text);
        if (mailbox.empty()) continue;
        auto address = parse_mailbox(mailbox);
        if (!address || found.size() > max_addresses) return std::nullopt;
        found.insert(std::move(*address));
    }
    return found;
}

std::expected<std::optional<Addresses>, std::string> read_addresses(const Sink& sink,
                                                                    const Request& request) {
    std::vector<std::string> names = sink.plan().addresses;
    if (names.empty()) return std::nullopt;
    for (const std::string copies : {"cc", "bcc"}) {
        const auto leads_in = [&](const std::string& name) { return name.starts_with(copies + '.'); };
        if (std::ranges::none_of(names, leads_in)) names.push_back(copies);
    }
    const auto arguments = sink.arguments(request, {});
    const bool is_http = !request.target.empty();
    if (!arguments)
        return std::unexpected(
            "The request must have at most 250,000 values, and no key twice, so that its addresses can be "
            "read.");
    if (is_http && !request.body.empty() && !reads_as_json(request, *arguments))
        return std::unexpected("The request must be JSON, so that its addresses can be read.");
    if (http::repeats_a_parameter(request.target))
        return std::unexpected("The query must not repeat a parameter, so that its addresses can be read.");
    Addresses found;
    for (const std::string& name : names) {
        const bool parsed =
            is_http ? gather((*arguments)["body"], name, found) && gather((*arguments)["query"], name, found)
                    : gather(*arguments, name, found);
        if (!parsed)
            return std::unexpected("\"" + name + "\" must hold plain mail addresses, at most 10,000.");
    }
    return found;
}

}  // namespace cordon::gatewayd
