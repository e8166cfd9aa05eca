#include "gatewayd/reader/main.hpp"

#include <algorithm>

#include "common/text/key_file.hpp"
#include "gatewayd/reader/output.hpp"
#include "gatewayd/reader/privileges.hpp"
#include "gatewayd/reader/verbs.hpp"

namespace cordon::reader {
namespace {

struct Verb {
    std::string_view name;
    int (*act)(const Stored& run, const Query& query);
    const KeyForm* key;  // What its --key names.
    Access access;
};

constexpr std::array verbs{
    Verb{"show", show, &private_key_form, Access::read},
    Verb{"verify", verify, &public_key_form, Access::read},
    Verb{"html", write_page, &public_key_form, Access::read},
    Verb{"missed", write_missed_spans, nullptr, Access::read},
    Verb{"fold", fold, nullptr, Access::write},
};

Query read_query(const json::Value& options) {
    std::vector<std::string> tags;
    for (const json::Value& tag : options["tags"].array()) tags.emplace_back(tag.string());
    return {.json = options["json"].is_true(),
            .live = options["live"].is_true(),
            .strict = options["strict"].is_true(),
            .head = std::string(options["head"].string()),
            .sink = std::string(options["sink"].string()),
            .reason = std::string(options["reason"].string()),
            .since_us = options["since_us"].integer(),
            .tags = tags};
}

int serve(std::span<const std::string> arguments) {
    if (arguments.size() != 4) reject("cordon-gatewayd is started by `cordon`; see `cordon --help`");
    if (sodium_init() < 0) refuse("libsodium did not start");
    must(::close_range(3, ~0U, 0), "close descriptors");
    const auto options = json::parse(arguments[3]);
    if (!options) reject("an option's value is not UTF-8; type it again");
    Query query = read_query(*options);
    if (arguments[0] == "search") return search_each(query, arguments[1]);
    const auto* verb = std::ranges::find(verbs, arguments[0], &Verb::name);
    if (verb == verbs.end()) reject("cordon-gatewayd is from another build; install Cordon again");

    // Open, confine, then parse. The key is the operator's own file.
    if (verb->key != nullptr && !arguments[2].empty())
        query.key = read_key(*verb->key, arguments[2], "--key");
    const Stored run = open_stored(arguments[1], verb->access);
    Confinement(verb->access).enter();
    return verb->act(run, query);
}

}  // namespace

int enter(std::span<const std::string> arguments) {
    return report_failures([arguments] { return serve(arguments); });
}

}  // namespace cordon::reader
