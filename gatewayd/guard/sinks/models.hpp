// Models as sinks: chooses one by the request's name for it, and filters the request.
#pragma once

#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/model/filter.hpp"

namespace cordon {
// The session still reads a model_call's detail, which is now always 0.
inline constexpr std::uint16_t count_tokens_bit = 0x100;
inline constexpr std::array<std::string_view, 1> api_names{}, count_paths{};
namespace wire {
inline constexpr std::size_t max_beta_header = 1024;
}
namespace model {
using cordon::Purpose;
}
}  // namespace cordon

namespace cordon::gatewayd {

class Guard;
class Outlets;

class Models {
public:
    Models(Guard& guard, Http& http, Outlets& outlets);

    // `head` is the target and the header lines. Nothing if the bridge should not have sent this.
    [[nodiscard]] std::optional<Routed> route(std::string_view head, std::string_view text);
    [[nodiscard]] Routed route(Api, Purpose, std::string_view target, std::string_view rest) {
        const std::string_view all(target.begin(), rest.end());
        const std::size_t split = std::min(all.find("\n\n"), all.size());
        auto routed = route(all.substr(0, split + 1), all.substr(std::min(split + 2, all.size())));
        if (routed) return std::move(*routed);
        return std::unexpected(TurnedAway{"unknown_path", {404, "Content-Type: text/plain\r\n"}});
    }
    // For the bridge's /v1/models: each entry of each `allow`, as {name, dialect}.
    [[nodiscard]] json::Array offered() const;

private:
    const Plan& plan_;
    Http& http_;
    std::uint64_t tokens_used_ = 0;
};

}  // namespace cordon::gatewayd
