#include "inspector/tools/login/need.hpp"

#include <algorithm>
#include <array>

#include "common/protocol/fetcher.hpp"
#include "common/text/failure.hpp"
#include "inspector/keeper/command.hpp"
#include "inspector/oauth/store.hpp"
#include "inspector/tools/login/discovery.hpp"

namespace cordon::inspector {
namespace {

// RFC 2606 keeps these names for templates, so no server is there to be asked.
bool is_placeholder(const std::string& url) {
    constexpr std::array reserved{".example", ".invalid", ".example.com", ".example.net", ".example.org"};
    const std::string host = '.' + parse_url(url).value_or(Url{}).address.host;
    return std::ranges::any_of(reserved, [&host](const char* name) { return host.ends_with(name); });
}

}  // namespace

LoginNeed login_need(const fs::path& state, const std::string& server, Endpoint endpoint) {
    endpoint.oauth = OAuth{.server = server};
    const auto login = oauth::Store(state, endpoint).read_if_sound();
    if (login) return login->is_alive() ? LoginNeed::stored : LoginNeed::missing;
    if (is_placeholder(endpoint.url)) return LoginNeed::unknown;
    try {
        endpoint = with_secrets(std::move(endpoint));
        const oauth::Web web(endpoint);
        const oauth::Reply challenge = oauth::knock(web, endpoint.url);
        if (challenge.status() != 401) return challenge.status() < 500 ? LoginNeed::none : LoginNeed::unknown;
        const bool offered = !challenge.text(fetcher::challenged_metadata).empty() ||
                             oauth::discover(web, endpoint.url, challenge).has_value();
        return offered ? LoginNeed::missing : LoginNeed::none;
    } catch (const Failure&) {
        return LoginNeed::unknown;
    }
}

}  // namespace cordon::inspector
