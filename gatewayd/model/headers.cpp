// Headers switch a provider's features on too, so they are filtered like the body.
#include <algorithm>

#include "gatewayd/model/dialect.hpp"
#include "gatewayd/model/filter.hpp"

namespace cordon::model {
namespace {

std::string_view without_blanks(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// Empty if no date ends the name.
std::string_view without_date(std::string_view name) {
    for (const std::string_view date : {"-####-##-##", "-########"}) {
        const std::size_t split = name.size() - std::min(date.size(), name.size());
        if (fits_pattern(date, name.substr(split))) return name.substr(0, split);
    }
    return {};
}

std::string filter_betas(const Model& model, const HeaderRules& rules, std::string_view list,
                         Removals& removed) {
    const Features granted = features_named(model.features);
    const std::string prefix = std::string(rules.beta_header) + ':';
    std::string kept;
    while (!list.empty()) {
        const std::string_view name = without_blanks(take_word(list, ','));
        if (name.empty()) continue;
        const std::string_view family = without_date(name);
        const auto known = std::ranges::find_if(
            rules.betas, [family](const Betas& betas) { return is_listed(betas.names, family); });
        const bool is_known = known != rules.betas.end();
        if (is_known ? (known->needs & ~granted) == 0 : is_in_fields(model, prefix + std::string(name))) {
            kept.append(kept.empty() ? "" : ",").append(name);
        } else if (is_known) {
            removed.add_known(prefix + std::string(family));
        } else {
            removed.add_unknown(prefix + std::string(name));
        }
    }
    return kept;
}

}  // namespace

bool operator_sets(const Model& model, std::string_view header) {
    return std::ranges::any_of(model.endpoint.headers, [header](const SecretHeader& own) {
        return json::fold_case(own.name) == header;
    });
}

json::Object filter_headers(const Model& model, std::string_view lines, Removals& removed) {
    const HeaderRules& rules = table_of(info(model.api).dialect).headers;
    json::Value kept = json::Object{};
    if (!rules.version.empty() && !operator_sets(model, rules.version_header))
        kept.set(rules.version_header, rules.version);
    while (!lines.empty()) {
        std::string_view line = take_word(lines, '\n');
        const std::string_view name = take_word(line, ':');
        const std::string_view value = without_blanks(line);
        if (!name.empty() && name == rules.beta_header) {
            // The provider adds these to the operator's own.
            const std::string betas = filter_betas(model, rules, value, removed);
            if (!betas.empty()) kept.set(name, betas);
            continue;
        }
        const bool is_passed = is_listed(rules.passed, name);
        if (!is_passed && (!is_listed(rules.own, name) || is_listed(rules.dropped, name))) continue;
        if (operator_sets(model, name)) continue;
        const std::string entry = "header:" + std::string(name);
        const bool is_text = std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; });
        if (is_text && (is_passed || is_in_fields(model, entry))) {
            kept.set(name, value);
        } else {
            removed.add_unknown(entry);
        }
    }
    return std::move(*kept.if_object());
}

}  // namespace cordon::model
