// A call's part in the transcript. What cannot be kept there goes no further.
#include "gatewayd/guard/call.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

// Once, before the row that dispatches or denies it.
bool Call::transcribe_request() {
    audit::TranscriptWriter& transcript = guard_.transcript;
    if (!transcript.is_on() || std::exchange(transcribed_, true)) return true;
    if (!transcript.admits(guard_.labels.held() | request_.labels)) return false;
    if (!number_) number_ = guard_.next_number();
    std::string head = request_.target;
    for (const auto& [name, value] : request_.headers) {
        head.append(head.empty() ? "" : "\n").append(name).append(": ").append(value.string());
    }
    return transcript.keep(*number_, "request_head", head) &&
           transcript.keep(*number_, "request", request_.body);
}

// If false, the call has ended.
bool Call::transcribe(std::string_view part, std::string_view bytes) {
    if (!guard_.transcript.admits(guard_.labels.held())) {
        fail(Reason::response_ceiling);
    } else if (!guard_.transcript.keep(number(), part, bytes)) {
        fail(Reason::audit_failed);
    }
    return is_out();
}

bool Call::transcribe(const Response& response) {
    const std::string head =
        response.status == 0 ? "" : std::to_string(response.status) + '\n' + response.headers;
    return transcribe("response_head", head) && transcribe("response", response.body);
}

}  // namespace cordon::gatewayd
