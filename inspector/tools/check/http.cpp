// People take a read-only rule for one that cannot leak.
#include "common/text/url.hpp"
#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {
namespace {

// Anyone can publish there, and then see what is fetched.
constexpr std::array<std::string_view, 14> public_registries{
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "pypi.org",
    "files.pythonhosted.org",
    "crates.io",
    "index.crates.io",
    "static.crates.io",
    "proxy.golang.org",
    "rubygems.org",
    "repo1.maven.org",
    "repo.maven.apache.org",
    "conda.anaconda.org",
    "github.com",
    "huggingface.co",
};

}  // namespace

void warn_of_http_requests(const Config& config, Checklist& list) {
    const Plan& plan = config.plan;
    const LabelSet public_only = 1;  // The first label.
    for (const HttpSink& each : plan.http) {
        const std::string name = "http " + each.sink.alias;
        const std::string host = parse_url(each.endpoint.url).value_or(Url{}).address.host;
        const std::string fact = "a GET carries data too, in its path, its query and its timing";
        if (each.sink.ceiling != public_only && std::ranges::count(public_registries, host) != 0) {
            list.warn(name, fmt::format(
                                "{}, and {} is public; set ceiling = \"public\", or use a mirror of your own",
                                fact, host));
        } else {
            list.pass(name, fmt::format("{}, so {} can learn whatever is {}", fact, host,
                                        plan.names(each.sink.ceiling)));
        }
    }
}

}  // namespace cordon::inspector
