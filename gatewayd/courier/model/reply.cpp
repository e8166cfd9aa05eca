#include "gatewayd/courier/model/reply.hpp"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "common/protocol/model_routes.hpp"
#include "gatewayd/courier/model/retry.hpp"

namespace cordon::courier {
namespace {

// Only that a comment came is passed on, not what it said.
constexpr std::string_view keep_alive = ": keep-alive\n\n";
constexpr std::size_t max_held = 1 << 20;
constexpr std::size_t max_error_page = 16 << 10;
constexpr std::size_t max_header_value = 4 << 10;

// Any bytes, such as a proxy's HTML page, as text that JSON can carry.
std::string as_text(std::string_view page) {
    const std::string quoted = json::dump(page.substr(0, max_error_page));
    return std::string(json::parse(quoted, {.mend = true}).value_or(json::Value()).string());
}

std::string value_of(const Head& head, std::string_view name) {
    const auto found = std::ranges::find(head.fields, name, &Head::Field::name);
    return found != head.fields.end() ? found->value : "";
}

}  // namespace

ModelReply::ModelReply(const ModelReading& how) : how_(how), events_(how.limit), watch_(how.dialect) {}

std::string ModelReply::read_head(const Head& head) {
    status_ = head.status;
    // Some providers give a stream no type, and some servers' libraries then guess at plain text.
    const std::string type = json::fold_case(value_of(head, "content-type"));
    const bool may_be_stream = how_.wants_stream && !type.contains("json") && !type.contains("html");
    streams_ = status_ == 200 && (may_be_stream || type.starts_with("text/event-stream"));

    std::string lines = streams_ ? "content-type:text/event-stream\n" : "content-type:application/json\n";
    const RetryAdvice advice{value_of(head, "retry-after"), value_of(head, "retry-after-ms"),
                             value_of(head, "x-should-retry")};
    lines += retry_headers(advice, std::chrono::system_clock::now());
    for (std::string_view names = model::table_of(how_.dialect).replies.headers; !names.empty();) {
        const std::string_view name = model::take_word(names);
        const std::string value = value_of(head, name);
        if (!value.empty() && value.size() <= max_header_value)
            lines += std::string(name) + ':' + value + '\n';
    }
    return lines;
}

void ModelReply::read(bool last, Buffer& out) {
    const std::size_t before = out.size();
    if (over() || found_key_) return input_.clear();
    if (streams_) {
        read_events(last, out);
    } else if (input_.size() > how_.limit) {
        state_ = ReplyState::too_large;
    } else if (last) {
        read_whole(out);
    }
    unheard_ = out.size() == before;
}

void ModelReply::read_events(bool last, Buffer& out) {
    std::vector<model::Event> events;
    const bool fits = events_.feed(input_.view(), events);
    input_.clear();
    if (events_.take_comment()) out.append(keep_alive);
    for (model::Event& event : events) {
        pass_event(std::move(event), out);
        if (found_key_) return;
        if (over()) return release(out);
    }
    if (last || !fits) release(out);
    if (!fits) {
        state_ = ReplyState::too_large;
    } else if (last && failing_) {
        state_ = ReplyState::error_event;
    } else if (last) {
        state_ = watch_.finished() ? ReplyState::complete : ReplyState::ended_early;
    }
}

void ModelReply::pass_event(model::Event event, Buffer& out) {
    using Seen = StreamWatch::Seen;
    event = {json::mended(event.name), json::mended(event.data)};
    const json::Value data = upper_levels(event.data, DeltaSearch::levels);
    const DeltaSearch::Found found = deltas_ ? deltas_->see(data) : DeltaSearch::Found::nothing;
    found_key_ = found == DeltaSearch::Found::key;
    if (found_key_) return;
    const Seen seen = watch_.see(event, data);
    if (seen == Seen::malformed) state_ = ReplyState::bad_event;
    if (seen == Seen::malformed || (seen == Seen::usage_alone && how_.hides_usage)) return;
    if (seen == Seen::failing) failing_ = true;
    if (seen == Seen::last) state_ = ReplyState::complete;
    if (seen == Seen::failed || seen == Seen::bad_key) state_ = ReplyState::error_event;
    if (seen == Seen::bad_key) event = model::error_event(how_.dialect, authentication_error(how_.dialect));
    refused_key_ = seen == Seen::bad_key;
    if (found != DeltaSearch::Found::longer_word) release(out);
    model::write_event(held_, event);
    if (found == DeltaSearch::Found::nothing || held_.size() > max_held) release(out);
}

void ModelReply::release(Buffer& out) {
    out.append(held_);
    held_.clear();
}

// Agents read an error's status and words to decide whether to wait, shorten the prompt or give up.
void ModelReply::read_whole(Buffer& out) {
    std::string mended;
    std::string_view text = input_.view();
    json::Value body = upper_levels(text);
    if (body.is_null()) {
        mended = json::mended(text);
        text = mended;
        body = upper_levels(text);
    }

    if (status_ == 200 && !body.is_object()) {
        state_ = ReplyState::not_json;
        return;
    }
    if (status_ == 200 && !is_error_reply(body)) {
        state_ = ReplyState::complete;
        watch_.count(body);
        return out.append(text);
    }
    state_ = status_ == 200 ? ReplyState::error_in_success : ReplyState::error_status;
    refused_key_ = status_ == 401 || is_authentication_error(body);
    if (refused_key_) return out.append(json::dump(authentication_error(how_.dialect)));
    if (body.is_object() || body.is_array()) return out.append(text);
    const std::string page =
        input_.empty() ? "HTTP status " + std::to_string(status_) : as_text(input_.view());
    out.append(json::dump(api_error(how_.dialect, status_, "upstream_error", page)));
}

std::optional<ModelReport> ModelReply::take_report() {
    const Usage usage = watch_.usage();
    const ModelReport report{usage.input, usage.output, static_cast<std::uint8_t>(usage.reported), state_};
    const bool changed = std::exchange(told_, report) != report;
    return std::exchange(unheard_, false) || changed ? std::optional(report) : std::nullopt;
}

}  // namespace cordon::courier
