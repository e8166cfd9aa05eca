#include "gatewayd/model/reply.hpp"

#include <doctest/doctest.h>

#include "gatewayd/model/retry.hpp"

using namespace cordon;
using namespace cordon::model;
using Verdict = StreamWatch::Verdict;

namespace {

constexpr std::array every_api{Api::openai_chat, Api::openai_responses, Api::anthropic_messages};

json::Value reply_from(std::string_view text) {
    return json::parse(text).value();
}

bool counts_are(const Usage& usage, std::int64_t input, std::int64_t output) {
    return usage.reported && usage.input == input && usage.output == output;
}

}  // namespace

TEST_CASE("whole replies give their token counts") {
    const auto reply = reply_from(R"({"usage":{"prompt_tokens":1,"completion_tokens":2,"input_tokens":3,
        "output_tokens":4,"cache_creation_input_tokens":10,"cache_read_input_tokens":100}})");
    CHECK(counts_are(usage_of(Api::openai_chat, reply), 1, 2));
    CHECK(counts_are(usage_of(Api::openai_responses, reply), 3, 4));
    CHECK(counts_are(usage_of(Api::anthropic_messages, reply), 113, 4));
    for (const auto* none : {"{}", "[]", R"({"usage":null})", R"({"usage":{"prompt_tokens":"5","":1}})"}) {
        CHECK(!usage_of(Api::openai_chat, reply_from(none)).reported);
    }
}

TEST_CASE("token counts are clamped") {
    const auto reply = reply_from(R"({"usage":{"prompt_tokens":-5,"completion_tokens":12.0,
        "input_tokens":9223372036854775807,"cache_read_input_tokens":1e30,"output_tokens":1e400}})");
    CHECK(counts_are(usage_of(Api::openai_chat, reply), 0, 12));
    CHECK(counts_are(usage_of(Api::anthropic_messages, reply), max_tokens, max_tokens));
}

TEST_CASE("a Chat Completions stream ends at DONE, after its usage") {
    StreamWatch watch(Api::openai_chat);
    CHECK(watch.see({"", R"({"choices":[{"finish_reason":"stop"}],"usage":null})"}) == Verdict::pass);
    CHECK(!watch.usage().reported);
    CHECK(watch.see({"", R"({"usage":{"prompt_tokens":3,"completion_tokens":4}})"}) == Verdict::pass);
    CHECK(watch.see({"", "[DONE]"}) == Verdict::last);
    CHECK(counts_are(watch.usage(), 3, 4));
}

TEST_CASE("a Responses stream ends when completed or incomplete") {
    StreamWatch watch(Api::openai_responses);
    CHECK(watch.see({"", R"({"type":"response.created","response":{"error":null}})"}) == Verdict::pass);
    CHECK(watch.see({"", R"({"type":"response.incomplete"})"}) == Verdict::last);
    CHECK(watch.see({"response.completed",
                     R"({"response":{"usage":{"input_tokens":3,"output_tokens":4}}})"}) == Verdict::last);
    CHECK(counts_are(watch.usage(), 3, 4));
    CHECK(watch.see({"", "[DONE]"}) == Verdict::error);
}

TEST_CASE("a Messages stream reports running totals") {
    StreamWatch watch(Api::anthropic_messages);
    for (const auto* data :
         {R"({"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":10}}})",
          R"({"type":"ping"})", R"({"type":"message_delta","usage":{"output_tokens":2}})",
          R"({"type":"message_delta","usage":{"input_tokens":4,"output_tokens":5}})"}) {
        CHECK(watch.see({"", data}) == Verdict::pass);
    }
    CHECK(watch.see({"message_stop", R"({"type":"message_stop"})"}) == Verdict::last);
    CHECK(counts_are(watch.usage(), 14, 5));
}

TEST_CASE("every form of error is held back, in every API") {
    for (const Api api : every_api) {
        for (const std::string data :
             {R"({"error":{"message":"key"}})", R"({"error":"key"})", R"({"type":"error","message":"key"})",
              R"({"object":"error"})", R"({"type":"response.failed"})", R"({"status":"failed"})",
              R"({"choices":[{"finish_reason":"error"}]})", R"({"choices":[{"error":{}}]})", R"("key")"}) {
            CAPTURE(data);
            CHECK(is_error_reply(reply_from(data)));
            CHECK(StreamWatch(api).see({"", data}) == Verdict::error);
        }
        CHECK(StreamWatch(api).see({"error", "{}"}) == Verdict::error);
        CHECK(StreamWatch(api).see({"error", "[DONE]"}) == Verdict::error);
        CHECK(StreamWatch(api).see({"", "Bad Gateway"}) == Verdict::error);
    }
    CHECK(StreamWatch(Api::openai_responses)
              .see({"", R"({"type":"response.completed","response":{"error":{}}})"}) == Verdict::error);
    CHECK(!is_error_reply(reply_from(R"({"error":null,"status":"incomplete","output":[{"error":"x"}]})")));
}

TEST_CASE("our own error event is an error to each API") {
    for (const Api api : every_api) {
        const Event event = error_event(api, "upstream_timeout");
        CHECK(StreamWatch(api).see(event) == Verdict::error);
        CHECK(reply_from(event.data)["error"]["message"].string() == "upstream_timeout");
    }
    CHECK(error_event(Api::openai_chat, "x").name.empty());
    CHECK(error_event(Api::openai_responses, "x").name == "response.failed");
    CHECK(error_event(Api::anthropic_messages, "x").name == "error");
}

TEST_CASE("known errors keep their meaning and lose their text") {
    const std::pair<std::string_view, std::string_view> cases[]{
        {R"({"error":{"code":"context_length_exceeded","message":"KEY"}})", "context_length_exceeded"},
        {R"({"error":{"type":"invalid_request_error","message":"Prompt is too long: KEY"}})",
         "context_length_exceeded"},
        {R"({"object":"error","message":"The maximum context length is KEY"})", "context_length_exceeded"},
        {R"({"response":{"error":{"code":"rate_limit_exceeded","message":"KEY"}}})", "rate_limit_exceeded"},
        {R"({"error":{"type":"insufficient_quota","message":"See rate limits, KEY"}})", "insufficient_quota"},
        {R"({"error":{"type":"overloaded_error","message":"KEY"}})", "server_is_overloaded"},
        {R"({"error":"Incorrect API key provided: KEY"})", "invalid_api_key"},
    };
    for (const auto& [body, code] : cases) {
        const std::string_view text = known_error(reply_from(body));
        CHECK(!text.contains("KEY"));
        const auto event = reply_from(error_event(Api::openai_responses, text).data);
        CHECK(event["response"]["error"]["code"].string() == code);
        // One Cordon may be another's provider.
        CHECK(known_error(error_body(Api::anthropic_messages, text)) == text);
    }
    CHECK(known_error(reply_from(R"({"error":{"message":"KEY"}})")).empty());
    CHECK(known_error(json::Value()).empty());
}

TEST_CASE("retry headers are numbers within bounds, or absent") {
    const std::chrono::system_clock::time_point now{std::chrono::seconds(1'445'412'480)};  // 2015-10-21 07:28
    const std::pair<std::string, std::string> waits[]{{"8", "8"},
                                                      {"0.2", "1"},
                                                      {"99999999999999999999", "3600"},
                                                      {"Wed, 21 Oct 2015 07:28:30 GMT", "30"},
                                                      {"Wed, 21 Oct 2015 07:00:00 GMT", "0"},
                                                      {"Fri, 31 Dec 9999 23:59:59 GMT", "3600"}};
    for (const auto& [given, seconds] : waits)
        CHECK(retry_headers({given}, now) == "Retry-After: " + seconds + "\r\n");
    for (const std::string bad :
         {"", "-1", "nan", "inf", "1e3", "8 KEY", "8\r\nX: y", "Wed, 21 Oct 2015 07:28:30 GMT KEY"})
        CHECK(retry_headers({bad, bad, bad}, now).empty());
    CHECK(retry_headers({"", "250", "false"}, now) == "retry-after-ms: 250\r\nx-should-retry: false\r\n");
}
