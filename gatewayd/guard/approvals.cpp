#include "gatewayd/guard/approvals.hpp"

namespace cordon::gatewayd {
namespace {

json::Value describe_call(const Guard& guard, const Call& call) {
    const Request& request = call.request();
    json::Value entry = json::Object{
        {"run", guard.plan.run},
        {"call", call.number()},
        {"sink", call.sink().plan().alias},
        {"reason", call.why_asked()},
        {"labels", guard.plan.names(guard.labels.held())},
        {"untrusted", guard.labels.untrusted()},
        {"seconds_left", std::max<std::int64_t>(call.time_left().count() / 1000, 0)},
    };
    if (!request.target.empty()) entry.set("target", request.target);
    if (!request.headers.empty()) entry.set("headers", request.headers);
    entry.set("arguments", call.sink().shown(request));
    return entry;
}

}  // namespace

json::Value describe_waiting(const Guard& guard) {
    json::Array entries;
    for (const auto& call : guard.waiting()) entries.push_back(describe_call(guard, *call));
    return entries;
}

json::Value number_waiting(const Guard& guard) {
    json::Array numbers;
    for (const auto& call : guard.waiting()) numbers.emplace_back(call->number());
    return numbers;
}

}  // namespace cordon::gatewayd
