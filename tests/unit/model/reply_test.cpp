#include "gatewayd/model/reply.hpp"

#include <doctest/doctest.h>

#include "gatewayd/model/retry.hpp"

using namespace cordon;
using namespace cordon::model;
using Verdict = StreamWatch::Verdict;

namespace {

constexpr std::array every_api{Dialect::chat, Dialect::responses, Dialect::messages};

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
    CHECK(counts_are(usage_of(Dialect::chat, reply), 1, 2));
    CHECK(counts_are(usage_of(Dialect::responses, reply), 3, 4));
    CHECK(counts_are(usage_of(Dialect::messages, reply), 113, 4));
    for (const auto* none : {"{}", "[]", R"({"usage":null})", R"({"usage":{"prompt_tokens":"5","":1}})"}) {
        CHECK(!usage_of(Dialect::chat, reply_from(none)).reported);
    }
}

TEST_CASE("token counts are clamped") {
    const auto reply = reply_from(R"({"usage":{"prompt_tokens":-5,"completion_tokens":12.0,
        "input_tokens":9223372036854775807,"cache_read_input_tokens":1e30,"output_tokens":1e400}})");
    CHECK(counts_are(usage_of(Dialect::chat, reply), 0, 12));
    CHECK(counts_are(usage_of(Dialect::messages, reply), max_tokens, max_tokens));
}

TEST_CASE("a Chat Completions stream ends at DONE, after its usage") {
    StreamWatch watch(Dialect::chat);
    CHECK(watch.see({"", R"({"choices":[{"finish_reason":"stop"}],"usage":null})"}) == Verdict::pass);
    CHECK(!watch.usage().reported);
    CHECK(watch.see({"", R"({"usage":{"prompt_tokens":3,"completion_tokens":4}})"}) == Verdict::pass);
    CHECK(watch.see({"", "[DONE]"}) == Verdict::last);
    CHECK(counts_are(watch.usage(), 3, 4));
}

TEST_CASE("a Responses stream ends when completed or incomplete") {
    StreamWatch watch(Dialect::responses);
    CHECK(watch.see({"", R"({"type":"response.created","response":{"error":null}})"}) == Verdict::pass);
    CHECK(watch.see({"", R"({"type":"response.incomplete"})"}) == Verdict::last);
    CHECK(watch.see({"response.completed",
                     R"({"response":{"usage":{"input_tokens":3,"output_tokens":4}}})"}) == Verdict::last);
    CHECK(counts_are(watch.usage(), 3, 4));
    CHECK(watch.see({"", "[DONE]"}) == Verdict::malformed);
}

TEST_CASE("a Messages stream reports running totals") {
    StreamWatch watch(Dialect::messages);
    for (const auto* data :
         {R"({"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":10}}})",
          R"({"type":"ping"})", R"({"type":"message_delta","usage":{"output_tokens":2}})",
          R"({"type":"message_delta","usage":{"input_tokens":4,"output_tokens":5}})"}) {
        CHECK(watch.see({"", data}) == Verdict::pass);
    }
    CHECK(watch.see({"message_stop", R"({"type":"message_stop"})"}) == Verdict::last);
    CHECK(counts_are(watch.usage(), 14, 5));
}

TEST_CASE("every form of error is known for one, in every API") {
    for (const Dialect api : every_api) {
        for (const std::string data :
             {R"({"error":{"message":"no"}})", R"({"error":"no"})", R"({"object":"error"})",
              R"({"type":"response.failed"})", R"({"status":"failed"})",
              R"({"choices":[{"finish_reason":"error"}]})", R"({"choices":[{"error":{}}]})"}) {
            CAPTURE(data);
            CHECK(is_error_reply(reply_from(data)));
            CHECK(StreamWatch(api).see({"", data}) == Verdict::failed);
        }
        const Verdict named = api == Dialect::responses ? Verdict::failing : Verdict::failed;
        CHECK(StreamWatch(api).see({"error", "{}"}) == named);
        CHECK(StreamWatch(api).see({"", R"({"type":"error"})"}) == named);
        for (const char* data : {"[DONE]", "Bad Gateway", R"("text")"})
            CHECK(StreamWatch(api).see({"error", data}) == Verdict::malformed);
    }
    CHECK(StreamWatch(Dialect::responses)
              .see({"", R"({"type":"response.completed","response":{"error":{}}})"}) == Verdict::failed);
    CHECK(!is_error_reply(reply_from(R"({"error":null,"status":"incomplete","output":[{"error":"x"}]})")));
}

TEST_CASE("our own error event is an error to each API") {
    for (const Dialect api : every_api) {
        const Event event = error_event(api, error_body(api, "upstream_timeout"));
        CHECK(StreamWatch(api).see(event) == Verdict::failed);
        CHECK(reply_from(event.data)["error"]["message"].string() == "upstream_timeout");
        // One Cordon may be another's provider.
        CHECK(StreamWatch(api).see(error_event(api, authentication_error(api))) == Verdict::bad_key);
    }
}

TEST_CASE("only a refusal of the key counts as an authentication error") {
    for (const char* body :
         {R"({"error":{"code":"invalid_api_key"}})", R"({"error":{"type":"authentication_error"}})",
          R"({"error":"Incorrect API key provided: KEY"})", R"({"type":"error","code":"invalid_api_key"})",
          R"([{"error":{"code":400,"message":"API key not valid. Please pass a valid API key."}}])"})
        CHECK(is_authentication_error(reply_from(body)));
    for (const char* body :
         {R"({"error":{"code":"invalid_prompt","message":"It mentions an invalid API key"}})",
          R"({"error":{"type":"permission_error"}})", "[]", "null"})
        CHECK(!is_authentication_error(reply_from(body)));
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
