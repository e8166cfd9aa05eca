// A call that waits for a person, and what that person is shown.
#include "gatewayd/guard/approvals.hpp"

#include "common/http/target.hpp"

namespace cordon::gatewayd {
namespace {

// An HTTP request can hold more than its parsed form shows, and a person must see all that they release.
json::Value arguments_of(const Call& call) {
    const Request& request = call.request();
    json::Value shown = call.sink().shown(request);
    if (request.target.empty()) return shown;
    // The parsed query keeps only the last value of a repeated parameter. The target shows them all.
    if (http::repeats_a_parameter(request.target)) shown.take("query");
    // White space and escapes can carry data, so the raw text is shown too if parsing would change it.
    const json::Value* body = shown.find("body");
    if (body != nullptr && json::dump(*body) != request.body) shown.set("text", request.body);
    return shown;
}

}  // namespace

json::Value describe_call(const Guard& guard, const Call& call) {
    const Request& request = call.request();
    const std::vector<std::string>& sources = guard.labels.untrusted_by();
    json::Object parameters;
    for (const auto& [name, value] : guard.plan.parameters) parameters.push_back({name, value});
    json::Value entry = json::Object{
        {"run", guard.plan.run},
        {"call", call.number()},
        {"sink", call.sink().plan().alias},
        {"reason", call.why_asked()},
        {"labels", guard.plan.names(guard.labels.held() | request.labels)},
        {"untrusted", guard.labels.untrusted()},
        {"untrusted_by", json::Array(sources.begin(), sources.end())},
        {"params", parameters},
        {"seconds_left", std::max<std::int64_t>(call.time_left().count() / 1000, 0)},
    };
    if (!request.target.empty()) entry.set("target", request.target);
    if (!request.headers.empty()) entry.set("headers", request.headers);
    if (const hidden::Carried& carried = request.hidden; !carried.arguments.empty()) {
        entry.set("hidden", json::Array(carried.arguments.begin(), carried.arguments.end()));
        entry.set("hidden_from", json::Array(carried.untrusted_sinks.begin(), carried.untrusted_sinks.end()));
    }
    entry.set("arguments", arguments_of(call));
    return entry;
}

void Call::ask(std::string why) {
    if (const auto refusal = guard_.check_approver(request_)) return deny(*refusal);
    if (const auto refusal = guard_.check_room_to_wait()) return deny(*refusal);
    const std::string frozen = request_.digest();
    const bool recorded = record({.kind = audit::Kind::approval,
                                  .decision = audit::Decision::wait,
                                  .reason = ceiling_mark(),
                                  .bytes = request_.size(),
                                  .digest = frozen,
                                  .detail = why});
    if (!recorded) return deny({Reason::audit_failed});
    if (!enter(CallEvent::ask)) return;
    why_asked_ = std::move(why);
    approved_ = false;
    released_ = (guard_.labels.held() | request_.labels) & ~plan_.ceiling;
    if (time_allowed_) time_allowed_ = std::max(due_ - now(), Millis(1));
    start_clock(guard_.approval_timeout());
    guard_.count_waiting();
}

bool Call::decide(bool approved, uid_t approver) {
    if (state_ != CallState::waiting) return false;
    const std::string who = "uid " + std::to_string(approver);
    const bool recorded = record({.kind = audit::Kind::approval,
                                  .decision = approved ? audit::Decision::allow : audit::Decision::deny,
                                  .reason = released_ != 0 ? ceiling_mark() : "",
                                  .detail = who});
    if (!approved || !recorded) {
        deny({approved ? Reason::audit_failed : Reason::approval_denied});
        return true;
    }
    approved_ = enter(CallEvent::approve);
    guard_.count_waiting();
    clock_.stop();
    judge_after_approval();
    return true;
}

void Call::reconsider() {
    if (state_ != CallState::waiting) return;
    auto refusal = check_allow_list_and_ceiling();
    if (!refusal) refusal = guard_.check_approver(request_);
    if (refusal) deny(*refusal);
}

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
