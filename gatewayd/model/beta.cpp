// The anthropic-beta header switches provider features on, so it is filtered like the body.
#include <algorithm>

#include "gatewayd/model/filter.hpp"
#include "gatewayd/model/shapes.hpp"

namespace cordon::model {
namespace {

struct BetaFamilies {
    std::string_view names;  // Without the date that ends each.
    Features needs = 0;
};

constexpr std::array<BetaFamilies, 6> beta_families{{
    {"claude-code interleaved-thinking redact-thinking adaptive-thinking thinking-token-count "
     "thinking-display-updates thinking-display-titles thinking-binding-controls effort task-budgets "
     "fast-mode context-1m context-management compact model-context-window-exceeded output-128k output-300k "
     "prompt-caching prompt-caching-scope extended-cache-ttl structured-outputs token-efficient-tools "
     "fine-grained-tool-streaming advanced-tool-use tool-search-tool inline-tools computer-use pdfs "
     "mid-conversation-system mid-conversation-system-clear-at mid-conversation-tool-changes "
     "mid-conversation-output-config per-turn-control"},
    {"web-search", feature::web_search},
    {"mcp-client", feature::remote_mcp},
    {"code-execution", feature::code_execution},
    {"web-fetch", feature::remote_urls},
    {"files-api message-threads resumption", feature::store},
}};

bool is_allowed_beta(std::string_view name, Features granted) {
    for (const std::string_view date : {"-####-##-##", "-########"}) {
        if (name.size() <= date.size()) continue;
        const std::string_view family = name.substr(0, name.size() - date.size());
        if (!fits_pattern(date, name.substr(family.size()))) continue;
        return std::ranges::any_of(beta_families, [&](const BetaFamilies& known) {
            return (known.needs & ~granted) == 0 && is_listed(known.names, family);
        });
    }
    return false;
}

std::string_view without_blanks(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

}  // namespace

std::string filter_anthropic_beta(std::string_view header, const std::vector<std::string>& features) {
    constexpr std::size_t max_names = 32;
    const Features granted = features_named(features);
    std::string kept;
    for (std::size_t count = 0; !header.empty() && count < max_names;) {
        const std::string_view entry = header.substr(0, header.find(','));
        header.remove_prefix(std::min(entry.size() + 1, header.size()));
        const std::string_view name = without_blanks(entry);
        if (!is_allowed_beta(name, granted)) continue;
        kept.append(count++ == 0 ? "" : ",").append(name);
    }
    return kept;
}

}  // namespace cordon::model
