#include "gatewayd/courier/model/reply.hpp"

#include <doctest/doctest.h>

#include <tuple>

#include "common/protocol/model_routes.hpp"
#include "gatewayd/courier/model/retry.hpp"

using namespace cordon;
using namespace cordon::courier;
using model::Event;
using Seen = StreamWatch::Seen;

namespace {

constexpr std::array every_api{Dialect::chat, Dialect::responses, Dialect::messages, Dialect::gemini};

json::Value reply_from(std::string_view text) {
    return json::parse(text).value();
}

Seen see(StreamWatch& watch, const Event& event) {
    return watch.see(event, upper_levels(event.data));
}

Seen see_first(Dialect dialect, const Event& event) {
    StreamWatch watch(dialect);
    return see(watch, event);
}

Usage usage_of(Dialect dialect, const json::Value& reply) {
    StreamWatch watch(dialect);
    watch.count(reply);
    return watch.usage();
}

struct Reading {
    std::string content;
    ReplyState state;
};

Reading read_reply(const ModelReading& how, const std::string& type, std::string_view content) {
    ModelReply reply(how);
    std::ignore = reply.read_head({200, {{"content-type", type}}});
    reply.input().append(content);
    Buffer out;
    reply.read(true, out);
    return {std::string(out.view()), reply.take_report().value().state};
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
    CHECK(see(watch, {"", R"({"choices":[{"finish_reason":"stop"}],"usage":null})"}) == Seen::pass);
    CHECK(!watch.usage().reported);
    CHECK(see(watch, {"", R"({"usage":{"prompt_tokens":3,"completion_tokens":4}})"}) == Seen::usage_alone);
    CHECK(see(watch, {"", "[DONE]"}) == Seen::last);
    CHECK(counts_are(watch.usage(), 3, 4));
}

TEST_CASE("a Responses stream ends when completed or incomplete") {
    StreamWatch watch(Dialect::responses);
    CHECK(see(watch, {"", R"({"type":"response.created","response":{"error":null}})"}) == Seen::pass);
    CHECK(see(watch, {"", R"({"type":"response.incomplete"})"}) == Seen::last);
    CHECK(see(watch, {"response.completed",
                      R"({"response":{"usage":{"input_tokens":3,"output_tokens":4}}})"}) == Seen::last);
    CHECK(counts_are(watch.usage(), 3, 4));
    CHECK(see(watch, {"", "[DONE]"}) == Seen::malformed);
}

TEST_CASE("a Messages stream reports running totals") {
    StreamWatch watch(Dialect::messages);
    for (const auto* data :
         {R"({"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":10}}})",
          R"({"type":"ping"})", R"({"type":"message_delta","usage":{"output_tokens":2}})",
          R"({"type":"message_delta","usage":{"input_tokens":4,"output_tokens":5}})"}) {
        CHECK(see(watch, {"", data}) == Seen::pass);
    }
    CHECK(see(watch, {"message_stop", R"({"type":"message_stop"})"}) == Seen::last);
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
            CHECK(see_first(api, {"", data}) == Seen::failed);
        }
        const Seen named = api == Dialect::responses ? Seen::failing : Seen::failed;
        CHECK(see_first(api, {"error", "{}"}) == named);
        CHECK(see_first(api, {"", R"({"type":"error"})"}) == named);
        for (const char* data : {"[DONE]", "Bad Gateway", R"("text")"})
            CHECK(see_first(api, {"error", data}) == Seen::malformed);
    }
    CHECK(see_first(Dialect::responses, {"", R"({"type":"response.completed","response":{"error":{}}})"}) ==
          Seen::failed);
    CHECK(!is_error_reply(reply_from(R"({"error":null,"status":"incomplete","output":[{"error":"x"}]})")));
}

TEST_CASE("our own error event is an error to each API") {
    for (const Dialect api : every_api) {
        const Event event = model::error_event(api, api_error(api, 500, "server_error", "upstream_timeout"));
        CHECK(see_first(api, event) == Seen::failed);
        CHECK(reply_from(event.data)["error"]["message"].string() == "upstream_timeout");
        // One Cordon may be another's provider.
        CHECK(see_first(api, model::error_event(api, authentication_error(api))) == Seen::bad_key);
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
        CHECK(retry_headers({given}, now) == "retry-after:" + seconds + "\n");
    for (const std::string bad :
         {"", "-1", "nan", "inf", "1e3", "8 KEY", "8\r\nX: y", "Wed, 21 Oct 2015 07:28:30 GMT KEY"})
        CHECK(retry_headers({bad, bad, bad}, now).empty());
    CHECK(retry_headers({"", "250", "false"}, now) == "retry-after-ms:250\nx-should-retry:false\n");
}

TEST_CASE("a Gemini stream may close once its candidates have finished, or its prompt was blocked") {
    const ModelReading how{.limit = 1000, .dialect = Dialect::gemini, .wants_stream = true};
    const auto state_after = [&how](const std::string& data) {
        return read_reply(how, "text/event-stream", "data: " + data + "\r\n\r\n").state;
    };
    CHECK(state_after(R"({"candidates":[{"finishReason":"STOP"}]})") == ReplyState::complete);
    CHECK(state_after(R"({"promptFeedback":{"blockReason":"SAFETY"}})") == ReplyState::complete);
    CHECK(state_after(R"({"candidates":[{"content":{}}]})") == ReplyState::ended_early);
    const auto reply = reply_from(
        R"({"usageMetadata":{"promptTokenCount":3,"candidatesTokenCount":4,"thoughtsTokenCount":10}})");
    CHECK(counts_are(usage_of(Dialect::gemini, reply), 3, 14));
}

TEST_CASE("only the event that Cordon asked for is kept from a Chat client") {
    const std::string filters = "data: {\"choices\":[],\"prompt_filter_results\":[]}\n\n";
    const std::string text = "data: {\"choices\":[{}],\"usage\":{\"prompt_tokens\":1}}\n\n";
    const std::string usage = "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":1}}\n\n";
    const std::string done = "data: [DONE]\n\n";
    ModelReading how{.limit = 1000, .dialect = Dialect::chat, .wants_stream = true};
    CHECK(read_reply(how, "", filters + text + usage + done).content == filters + text + usage + done);
    how.hides_usage = true;
    CHECK(read_reply(how, "", filters + text + usage + done).content == filters + text + done);
}

TEST_CASE("an event waits only for the end of a long word, whatever that word matches") {
    const Redactor redactor({"sk-Zq8xK2mP9vLw4Rt7YbN1"}, Redactor::piece_in_content);
    for (const std::string word : {"sk-Zq8xK2", "sk-000000"}) {
        ModelReply reply({.limit = 1 << 20, .dialect = Dialect::chat, .wants_stream = true});
        reply.search_with(redactor);
        std::ignore = reply.read_head({200, {}});
        const auto passes_at_once = [&reply](const std::string& text) {
            Buffer out;
            reply.input().append(R"(data: {"choices":[{"delta":{"content":")" + text + "\"}}]}\n\n");
            reply.read(false, out);
            return std::string(out.view());
        };
        CHECK(passes_at_once("Short words").contains("Short words"));
        CHECK(passes_at_once(" " + word).empty());
        CHECK(passes_at_once(" is").contains(word));
        CHECK(passes_at_once(" First configuration.").empty());
        CHECK(passes_at_once("Next").empty());
        const std::string released = passes_at_once(" Then arguments.");
        CHECK((released.contains("First") && released.contains("Next") && !released.contains("Then")));
        CHECK(!reply.found_key());
    }
}
