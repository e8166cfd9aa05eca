// People take a read-only rule for one that cannot leak.
#include <algorithm>

#include "common/text/url.hpp"
#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {

void warn_of_http_requests(const Config& config, Checklist& list) {
    const Plan& plan = config.plan;
    const LabelSet public_only = 1;  // The first label.
    for (const HttpSink& each : plan.http) {
        const std::string name = "http " + each.sink.alias;
        const std::string fact = fmt::format(
            "a GET carries data too, in its path and query, so {} can learn whatever is {}",
            parse_url(each.endpoint.url).value_or(Url{}).address.host, plan.names(each.sink.ceiling));
        const bool logs_in = std::ranges::any_of(
            each.endpoint.headers, [](const SecretHeader& header) { return header.value.given(); });
        if (logs_in || admits(public_only, each.sink.ceiling)) {
            list.pass(name, fact);
        } else {
            list.warn(name, fact +
                                "; it needs no credential, and if it is a public registry, or asks one, set "
                                "ceiling = \"public\"");
        }
    }
}

}  // namespace cordon::inspector
