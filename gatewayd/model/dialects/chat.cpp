// OpenAI Chat Completions, with the sampling and reasoning fields that local servers add, and OpenAI's
// embeddings.
#include "gatewayd/model/dialect.hpp"

namespace cordon::model {

const DialectTable& chat_table() {
    using enum Place;
    using namespace feature;
    // clang-format off
    static constexpr Shape shapes[]{
        {.place = request, .types = "*",
         .plain = "max_tokens max_completion_tokens n temperature top_p top_k min_p seed "
                  "stop frequency_penalty presence_penalty repetition_penalty logprobs top_logprobs "
                  "modalities parallel_tool_calls reasoning_effort verbosity service_tier user "
                  "safety_identifier prompt_cache_key",
         .opaque = "response_format logit_bias function_call moderation",
         .fields = {{{"model", model_name},
                     {"stream", flag},
                     {"stream_options", stream_options},
                     {"messages", message},
                     {"tools", tool},
                     {"tool_choice", tool_choice},
                     {"functions", definition},
                     {"prediction", part},
                     {"audio", audio},
                     {"web_search_options", anything, web_search},
                     {"store", anything, store, Otherwise::switch_off},
                     {"prompt_cache_options", cache_options},
                     {"metadata", anything, store, Otherwise::remove},
                     {"prompt_cache_retention", anything, store, Otherwise::remove, "in_memory in-memory"}}}},
        {.place = stream_options, .types = "-",
         .plain = "include_usage include_obfuscation continuous_usage_stats"},
        {.place = cache_options, .types = "-", .plain = "mode",
         .fields = {{{"ttl", anything, store, Otherwise::remove, "30m"}}}},
        // Tokens come in lists of lists. Servers that embed images take objects here, with URLs in them.
        {.place = embedding, .types = "-", .plain = "dimensions encoding_format user",
         .fields = {{{"model", model_name}, {"input", scalar_lists}}}},

        {.place = message, .types = "- message",
         .plain = "role name refusal tool_call_id reasoning reasoning_content",
         .fields = {{{"content", part},
                     {"tool_calls", call},
                     {"function_call", definition},
                     {"audio", anything, store}}}},
        {.place = call, .types = "- function custom", .plain = "id index",
         .fields = {{{"function custom", definition}}}},

        {.place = part, .strings = "*"},
        {.place = part, .types = "text refusal", .plain = "text refusal",
         .opaque = "cache_control prompt_cache_breakpoint"},
        {.place = part, .types = "thinking", .plain = "closed signature", .fields = {{{"thinking", part}}}},
        {.place = part, .types = "reference", .plain = "reference_ids"},
        {.place = part, .types = "content", .fields = {{{"content", part}}}},
        {.place = part, .types = "image_url audio_url video_url",
         .opaque = "cache_control prompt_cache_breakpoint",
         .fields = {{{"image_url audio_url video_url", url}}}},
        {.place = part, .types = "input_audio", .opaque = "prompt_cache_breakpoint",
         .fields = {{{"input_audio", audio}}}},
        {.place = part, .types = "file", .opaque = "prompt_cache_breakpoint", .fields = {{{"file", file}}}},
        {.place = url, .types = "-", .plain = "detail", .fields = {{{"url", url}}}},
        {.place = audio, .types = "-", .plain = "format", .opaque = "voice", .fields = {{{"data", bytes}}}},
        {.place = file, .types = "-", .plain = "filename",
         .fields = {{{"file_data", bytes}, {"file_url", url}, {"file_id", anything, store}}}},

        {.place = tool, .types = "function custom", .opaque = "cache_control",
         .fields = {{{"function custom", definition}}}},
        // Not in OpenAI's API, but compatible providers take them here. Listed to name the feature.
        {.place = tool, .types = "web_search web_search_preview", .needs = web_search},
        {.place = tool, .types = "mcp", .plain = "server_label server_url require_approval allowed_tools",
         .opaque = "headers", .needs = remote_mcp},
        {.place = tool, .types = "code_interpreter", .needs = code_execution},
        {.place = definition, .types = "-", .plain = "name description strict",
         .opaque = "parameters format arguments input"},

        {.place = tool_choice, .strings = "none auto required"},
        {.place = tool_choice, .types = "function custom", .fields = {{{"function custom", definition}}}},
        {.place = tool_choice, .types = "allowed_tools", .fields = {{{"allowed_tools", tool_list}}}},
        {.place = tool_list, .types = "-", .plain = "mode", .fields = {{{"tools", tool}}}},
    };
    static constexpr DialectTable table{
        // Servers that never store may reject `store`, so it is not added.
        .body = {.shapes = shapes, .for_usage = R"({"stream_options":{"include_usage":true}})"},
        .headers = {.passed = "x-client-request-id", .own = "openai-* x-openai-*",
                    .dropped = "openai-organization openai-project"},
        .replies = {.headers = "x-request-id apim-request-id",
                    .usage = "usage", .input_counts = "prompt_tokens", .output_counts = "completion_tokens",
                    .last_data = "[DONE]", .choices = "choices", .finish_reason = "finish_reason"},
    };
    // clang-format on
    return table;
}

}  // namespace cordon::model
