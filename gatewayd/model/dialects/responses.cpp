// OpenAI Responses. Tools are declared in `tools`, in namespaces, and in three kinds of input item.
#include <utility>

#include "gatewayd/model/dialect.hpp"

namespace cordon::model {
namespace {

// Two kinds of item are only an id for the provider to look up, and no type says so.
std::string_view implied_type(json::Node item, Place place) {
    if (place != Place::message) return {};
    if (item["type"].is_null()) return item["content"].is_null() ? "item_reference" : "";
    const bool is_id_alone = item["type"].string() == "reasoning" &&
                             item["encrypted_content"].string().empty() && !item["content"].first();
    return is_id_alone ? "stored_reasoning" : "";
}

// Codex reads the failed response; OpenAI's SDKs raise only for the `error` beside it.
void dress_error(json::Value& error) {
    json::Value response = error;
    response.set("object", "response");
    response.set("status", "failed");
    response.set("output", json::Array{});
    error.set("type", "response.failed");
    error.set("response", std::move(response));
}

}  // namespace

const DialectTable& responses_table() {
    using enum Place;
    using namespace feature;
    constexpr std::string_view search_tools =
        "web_search web_search_preview web_search_####_##_## web_search_preview_####_##_##";
    // clang-format off
    static constexpr Shape shapes[]{
        {.place = request, .types = "*",
         .plain = "instructions include max_output_tokens max_tool_calls temperature "
                  "top_p top_logprobs truncation parallel_tool_calls service_tier user safety_identifier "
                  "prompt_cache_key personality",
         .opaque = "text stream_options moderation access_programs image client_metadata",
         .fields = {{{"model", model_name},
                     {"stream", flag},
                     {"input", message},
                     {"tools", tool},
                     {"tool_choice", tool_choice},
                     {"reasoning", reasoning},
                     {"context_management", context},
                     {"prompt", prompt, store},
                     {"previous_response_id conversation background background_options storage_routing",
                      anything, store},
                     {"store", anything, store, Otherwise::switch_off},
                     {"prompt_cache_options", cache_options},
                     {"metadata", anything, store, Otherwise::remove},
                     {"prompt_cache_retention", anything, store, Otherwise::remove, "in_memory in-memory"}}}},
        {.place = reasoning, .types = "-", .plain = "effort summary generate_summary context mode",
         .opaque = "experimental"},
        {.place = cache_options, .types = "-", .plain = "mode prewarm",
         .fields = {{{"ttl comparison_response_id", anything, store, Otherwise::remove, "30m"}}}},
        {.place = context, .types = "compaction", .plain = "compact_threshold"},
        // A variable may be a URL, under a key of the agent's choosing.
        {.place = prompt, .types = "-", .plain = "id version",
         .fields = {{{"variables", anything, named_in_fields}}}},

        // Input items.
        {.place = message, .strings = "*"},
        {.place = message, .types = "- message", .plain = "id role status phase",
         .fields = {{{"content", part}}}},
        {.place = message, .types = "agent_message", .plain = "id author recipient",
         .fields = {{{"content", part}}}},
        {.place = message, .types = "reasoning compaction context_compaction compaction_trigger",
         .plain = "id status encrypted_content", .fields = {{{"summary content", part}}}},
        // SDKs send these back unasked, and with nothing stored the provider would fail the request.
        {.place = message, .types = "stored_reasoning", .plain = "id status encrypted_content",
         .fields = {{{"summary content", part}}}, .needs = store, .otherwise = Otherwise::remove},
        {.place = message, .types = "configuration_update", .plain = "id", .opaque = "text",
         .fields = {{{"reasoning", reasoning}, {"tools", tool_change}}}},
        // A reference only names a tool that was declared, and so judged, before.
        {.place = tool_change, .types = "-", .opaque = "reference remove",
         .fields = {{{"add replace", tool_change}, {"definition", tool}}}},
        {.place = message, .types = "current_time_reminder reasoning_deadline clock_call clock_call_output",
         .plain = "id call_id current_time deadline reason output"},
        {.place = message, .types = "program program_output", .plain = "id call_id status code fingerprint result"},
        {.place = message, .types = "image_generation_call",
         .plain = "id status result action background output_format quality revised_prompt size",
         .opaque = "error svg_usage", .needs = store},
        {.place = message, .types = "video_metadata_call video_read_call",
         .plain = "id call_id status execution video_id compression start_seconds end_seconds modalities",
         .opaque = "frames", .fields = {{{"file_id", anything, store}}}},
        {.place = message, .types = "video_metadata_call_output video_read_call_output",
         .plain = "id call_id status execution", .fields = {{{"output", video}}}},
        {.place = video, .strings = "*"},
        {.place = video, .types = "-",
         .plain = "duration_seconds has_audio height width source_fps start_seconds timestamp_seconds",
         .opaque = "prompt_cache_breakpoint", .fields = {{{"audio frames", video}, {"audio_url image_url", url}}}},
        {.place = message, .types = "function_call custom_tool_call tool_search_call",
         .plain = "id call_id status name namespace input execution async encrypted_function_args",
         .opaque = "arguments caller"},
        {.place = message, .types = "function_call_output custom_tool_call_output computer_call_output",
         .plain = "id call_id status name namespace", .opaque = "caller acknowledged_safety_checks",
         .fields = {{{"output", part}}}},
        {.place = message, .types = "local_shell_call shell_call apply_patch_call computer_call",
         .plain = "id call_id status", .opaque = "action actions operation caller pending_safety_checks",
         .fields = {{{"environment", container}}}},
        {.place = message, .types = "local_shell_call_output apply_patch_call_output",
         .plain = "id call_id status output", .opaque = "caller"},
        {.place = message, .types = "shell_call_output", .plain = "id call_id status max_output_length",
         .opaque = "caller", .fields = {{{"output", call}}}},
        {.place = call, .types = "-", .plain = "stdout stderr", .opaque = "outcome"},
        {.place = message, .types = "additional_tools tool_search_output",
         .plain = "id call_id status role execution", .fields = {{{"tools", tool}}}},
        {.place = message, .types = "web_search_call", .plain = "id status", .opaque = "action results",
         .needs = web_search},
        {.place = message, .types = "mcp_list_tools mcp_call mcp_approval_request mcp_approval_response",
         .plain = "id status server_label name arguments output approval_request_id approve reason",
         .opaque = "tools error", .needs = remote_mcp},
        {.place = message, .types = "code_interpreter_call", .plain = "id status code container_id",
         .fields = {{{"outputs", part}}}, .needs = code_execution},
        {.place = message, .types = "item_reference file_search_call", .plain = "id status role queries",
         .opaque = "results", .needs = store},

        {.place = part, .strings = "*"},
        {.place = part, .types = "input_text text summary_text reasoning_text refusal",
         .plain = "text refusal", .opaque = "prompt_cache_breakpoint"},
        {.place = part, .types = "encrypted_content", .plain = "encrypted_content"},
        {.place = part, .types = "output_text", .plain = "text", .opaque = "logprobs",
         .fields = {{{"annotations", source}}}},
        {.place = part, .types = "input_image input_file input_audio computer_screenshot",
         .plain = "detail filename", .opaque = "format prompt_cache_breakpoint",
         .fields = {{{"image_url file_url audio_url", url},
                     {"file_data", bytes},
                     {"file_id", anything, store}}}},
        {.place = part, .types = "input_video_reference", .plain = "execution video_id",
         .opaque = "prompt_cache_breakpoint", .fields = {{{"file_id", anything, store}}}},
        {.place = part, .types = "logs image", .plain = "logs", .fields = {{{"url", url}}},
         .needs = code_execution},
        {.place = url, .types = "-", .plain = "detail", .fields = {{{"url", url}}}},
        {.place = source, .types = "url_citation", .plain = "url title start_index end_index",
         .needs = web_search, .otherwise = Otherwise::remove},
        {.place = source, .types = "file_citation container_file_citation file_path",
         .plain = "file_id filename container_id index start_index end_index",
         .needs = store, .otherwise = Otherwise::remove},

        // Tools that the agent runs itself.
        {.place = tool, .types = "function custom tool_search",
         .plain = "name description strict defer_loading async allowed_callers execution",
         .opaque = "parameters output_schema format"},
        {.place = tool, .types = "namespace", .plain = "name description", .fields = {{{"tools", tool}}}},
        {.place = tool, .types = "local_shell apply_patch computer computer_use_preview",
         .plain = "allowed_callers display_width display_height environment"},
        {.place = tool, .types = "shell", .plain = "allowed_callers",
         .fields = {{{"environment", container}}}},

        // Hosted, and no way out. A program can only call the tools that the request declares, and a video is
        // the agent's own unless it has a file's id.
        {.place = tool, .types = "clock programmatic_tool_calling video_read", .plain = "execution"},

        // Other hosted tools. Codex offers the first two unasked.
        {.place = tool, .types = search_tools,
         .plain = "external_web_access search_context_size search_content_types",
         .opaque = "filters user_location image_settings",
         .needs = web_search, .otherwise = Otherwise::remove},
        {.place = tool, .types = "image_generation", .needs = named_in_fields, .otherwise = Otherwise::remove},
        {.place = tool, .types = "mcp",
         .plain = "server_label server_url server_description connector_id tunnel_id authorization "
                  "defer_loading allowed_callers",
         .opaque = "headers allowed_tools require_approval", .needs = remote_mcp},
        {.place = tool, .types = "code_interpreter", .plain = "allowed_callers",
         .fields = {{{"container", container}}}, .needs = code_execution},
        {.place = tool, .types = "file_search", .plain = "vector_store_ids max_num_results",
         .opaque = "filters ranking_options", .needs = store},

        {.place = container, .types = "local", .fields = {{{"skills", file}}}},
        {.place = file, .types = "-", .plain = "name description path"},
        {.place = container, .types = "auto container_auto", .plain = "memory_limit",
         .fields = {{{"file_ids skills", anything, store}, {"network_policy", network}}},
         .needs = code_execution},
        {.place = container, .types = "container_reference", .plain = "container_id",
         .needs = code_execution | store},
        {.place = container, .strings = "*", .needs = code_execution | store},
        {.place = network, .types = "disabled"},
        {.place = network, .types = "allowlist", .plain = "allowed_domains", .opaque = "domain_secrets",
         .needs = remote_urls},

        // Forcing a hosted tool is always refused: without the tool the answer would be made up.
        {.place = tool_choice, .strings = "none auto required"},
        {.place = tool_choice,
         .types = "function custom shell local_shell apply_patch computer computer_use computer_use_preview "
                  "programmatic_tool_calling",
         .plain = "name namespace"},
        {.place = tool_choice, .types = "allowed_tools", .plain = "mode", .fields = {{{"tools", tool}}}},
        {.place = tool_choice, .types = search_tools, .needs = web_search},
        {.place = tool_choice, .types = "mcp", .plain = "server_label name", .needs = remote_mcp},
        {.place = tool_choice, .types = "code_interpreter", .needs = code_execution},
        {.place = tool_choice, .types = "file_search", .needs = store},
    };
    static constexpr DialectTable table{
        .body = {.shapes = shapes, .implied_type = implied_type, .without_store = R"({"store":false})"},
        // Codex's say which form its body has, what to leave out of the reply, and which turn this is.
        .headers = {.passed = "x-client-request-id originator session-id thread-id x-openai-subagent "
                              "x-openai-internal-codex-responses-lite x-codex-beta-features x-codex-exclude "
                              "x-codex-exclude-stream-fields x-codex-window-id x-codex-parent-thread-id "
                              "x-codex-installation-id x-codex-turn-metadata x-codex-turn-state",
                    .own = "openai-* x-openai-* x-codex-*", .dropped = "openai-organization openai-project"},
        .replies = {.headers = "x-request-id apim-request-id openai-model x-codex-turn-state x-reasoning-included",
                    .usage = "usage", .input_counts = "input_tokens", .output_counts = "output_tokens",
                    .inner = "response", .last_types = "response.completed response.incomplete",
                    .early_error = "error", .error_event = "response.failed", .dress_error = dress_error},
    };
    // clang-format on
    return table;
}

}  // namespace cordon::model
