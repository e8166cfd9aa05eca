// Anthropic Messages. Tools are declared in `tools`, and in blocks that add them mid-conversation.
#include "gatewayd/model/dialect.hpp"

namespace cordon::model {

const DialectTable& messages_table() {
    using enum Place;
    using namespace feature;
    // clang-format off
    static constexpr Shape shapes[]{
        {.place = request, .types = "*",
         .plain = "max_tokens temperature top_p top_k stop_sequences service_tier speed inference_geo "
                  "server_timeout_minutes anthropic_version",
         .opaque = "thinking output_config output_format metadata cache_control fallback_credit_token",
         .fields = {{{"model", model_name},
                     {"stream", flag},
                     {"messages", message},
                     {"system", part},
                     {"tools", tool},
                     {"tool_choice", tool_choice},
                     {"context_management compaction", context},
                     {"mcp_servers", anything, remote_mcp},
                     {"container", anything, code_execution | store},
                     {"safeguards", safeguard},
                     {"resumption", resumption},
                     {"thread", anything, store},
                     {"diagnostics", anything, store, Otherwise::remove},
                     // Other models, which `allow` would not see, and another customer's account.
                     {"fallbacks billing_policy", anything, named_in_fields, Otherwise::remove}}}},
        {.place = resumption, .types = "disabled"},
        {.place = resumption, .types = "enabled", .plain = "token", .needs = store},
        // The provider judges the model's tool calls, and tells only the agent.
        {.place = safeguard, .types = "dangerous_tool_use", .opaque = "classifier_context"},
        {.place = context, .types = "-", .fields = {{{"edits", context}}}},
        {.place = context,
         .types = "clear_tool_uses_######## clear_thinking_######## compact_######## summarize",
         .plain = "clear_tool_inputs exclude_tools instructions pause_after_compaction",
         .opaque = "keep trigger clear_at_least"},

        {.place = message, .types = "- message", .plain = "role clear_at", .opaque = "output_config",
         .fields = {{{"content", part}}}},

        // Content blocks.
        {.place = part, .strings = "*"},
        {.place = part, .types = "text", .plain = "text", .opaque = "cache_control citations"},
        {.place = part, .types = "thinking redacted_thinking", .plain = "thinking signature data"},
        {.place = part, .types = "image document", .plain = "title context",
         .opaque = "cache_control citations transformations", .fields = {{{"source", source}}}},
        {.place = part, .types = "search_result", .plain = "source title",
         .opaque = "cache_control citations",
         .fields = {{{"content", part}}}},
        {.place = part, .types = "tool_use", .plain = "id name toolset_name",
         .opaque = "input caller cache_control"},
        {.place = part, .types = "tool_result", .plain = "tool_use_id is_error status toolset_name",
         .opaque = "cache_control", .fields = {{{"content", part}}}},
        {.place = part, .types = "tool_reference", .plain = "tool_name", .opaque = "cache_control"},
        {.place = part, .types = "browser_state", .opaque = "tabs state_changes cache_control"},
        {.place = part, .types = "fallback", .opaque = "from to trigger"},
        {.place = part, .types = "tool_addition tool_removal", .opaque = "cache_control",
         .fields = {{{"tool", tool_change}}}},
        {.place = part, .types = "compaction", .plain = "content encrypted_content signature",
         .opaque = "cache_control", .fields = {{{"tool_changes", part}}}},

        // Records of hosted calls. A provider resumes one only if its tool is declared, which is checked
        // below.
        {.place = part, .types = "server_tool_use", .plain = "id name",
         .opaque = "input caller cache_control"},
        {.place = part, .types = "advisor_tool_result", .plain = "tool_use_id",
         .opaque = "content cache_control"},
        {.place = part, .types = "tool_search_tool_result tool_search_tool_search_result",
         .plain = "tool_use_id", .opaque = "cache_control", .fields = {{{"content tool_references", part}}}},
        {.place = part, .types = "tool_search_tool_result_error web_fetch_tool_result_error",
         .plain = "error_code error_message"},
        {.place = part, .types = "web_search_tool_result", .plain = "tool_use_id",
         .opaque = "caller cache_control", .fields = {{{"content", part}}}, .needs = web_search},
        {.place = part, .types = "web_search_result web_search_tool_result_error",
         .plain = "url title encrypted_content page_age error_code", .needs = web_search},
        {.place = part, .types = "web_fetch_tool_result web_fetch_result",
         .plain = "tool_use_id url retrieved_at", .opaque = "caller cache_control",
         .fields = {{{"content", part}}}, .needs = remote_urls},
        {.place = part,
         .types = "code_execution_tool_result bash_code_execution_tool_result "
                  "text_editor_code_execution_tool_result",
         .plain = "tool_use_id", .opaque = "content cache_control", .needs = code_execution},
        {.place = part, .types = "container_upload", .plain = "file_id", .opaque = "cache_control",
         .needs = code_execution | store},
        {.place = part, .types = "mcp_tool_use mcp_tool_result mcp_tool_listing",
         .plain = "id name server_name mcp_server_name tool_use_id is_error",
         .opaque = "input tools cache_control", .fields = {{{"content", part}}}, .needs = remote_mcp},

        {.place = source, .types = "base64", .plain = "media_type", .fields = {{{"data", bytes}}}},
        {.place = source, .types = "text", .plain = "media_type data"},
        {.place = source, .types = "content", .fields = {{{"content", part}}}},
        {.place = source, .types = "url", .fields = {{{"url", url}}}},
        {.place = source, .types = "file", .plain = "file_id", .needs = store},

        // Tools that the agent runs itself, and the search among them.
        {.place = tool, .types = "- custom",
         .plain = "name description strict defer_loading eager_input_streaming allowed_callers",
         .opaque = "input_schema input_examples cache_control"},
        {.place = tool,
         .types = "bash_######## text_editor_######## computer_######## memory_######## "
                  "tool_search_tool_regex tool_search_tool_regex_######## "
                  "tool_search_tool_bm25 tool_search_tool_bm25_########",
         .plain = "name strict defer_loading allowed_callers max_characters display_width_px "
                  "display_height_px display_number enable_zoom",
         .opaque = "input_examples cache_control"},
        {.place = tool, .types = "computer_toolset_######## browser_toolset_######## wait_########",
         .plain = "name max_wait_seconds", .opaque = "configs cache_control"},

        // Hosted tools. Claude Code sends a search as a request of its own, which would be answered
        // from memory if the tool were only removed.
        {.place = tool, .types = "web_search_########",
         .plain = "name strict defer_loading allowed_callers max_uses allowed_domains blocked_domains "
                  "response_inclusion",
         .opaque = "user_location cache_control", .needs = web_search},
        {.place = tool, .types = "web_fetch_########",
         .plain = "name strict defer_loading allowed_callers max_uses allowed_domains blocked_domains "
                  "response_inclusion max_content_tokens use_cache",
         .opaque = "citations url_sources cache_control", .needs = remote_urls},
        {.place = tool, .types = "code_execution_########",
         .plain = "name strict defer_loading allowed_callers",
         .opaque = "cache_control", .needs = code_execution},
        {.place = tool, .types = "mcp_toolset", .plain = "mcp_server_name",
         .opaque = "configs default_config tools cache_control", .needs = remote_mcp},
        // It names a second model, which `allow` would not see.
        {.place = tool, .types = "advisor_########", .needs = named_in_fields, .otherwise = Otherwise::remove},

        {.place = tool_change, .types = "tool_reference", .plain = "name"},
        {.place = tool_change, .types = "tool_definition", .fields = {{{"definition", tool}}}},
        {.place = tool_change, .types = "mcp_tool_reference mcp_toolset_reference",
         .plain = "name server_name",
         .needs = remote_mcp},
        {.place = tool_choice, .types = "auto any tool none", .plain = "name disable_parallel_tool_use"},
    };
    // The first are harmless alone: what they switch on must be asked for in the body, which the shapes judge.
    static constexpr Betas betas[]{
        {"claude-code interleaved-thinking redact-thinking adaptive-thinking thinking-token-count "
         "thinking-display-updates thinking-display-titles thinking-binding-controls dev-full-thinking effort "
         "task-budgets fast-mode context-1m context-management compact model-context-window-exceeded "
         "output-128k output-300k prompt-caching prompt-caching-scope extended-cache-ttl structured-outputs "
         "token-efficient-tools fine-grained-tool-streaming advanced-tool-use tool-search-tool inline-tools "
         "computer-use pdfs token-counting mid-conversation-system mid-conversation-system-clear-at "
         "mid-conversation-tool-changes mid-conversation-output-config per-turn-control dangerous-tool-use "
         "dangerous-tool-use-classifier-tool-calls afk-mode auto-mode-classifier advisor-tool "
         "server-side-fallback fallback-credit resumption web-search"},
        {"mcp-client", remote_mcp},
        {"code-execution", code_execution},
        {"web-fetch", remote_urls},
        {"files-api message-threads cache-diagnosis", store},
    };
    static constexpr DialectTable table{
        .body = {.shapes = shapes},
        .headers = {.own = "anthropic-*",
                    .dropped = "anthropic-version anthropic-dangerous-direct-browser-access "
                               "anthropic-workspace-id anthropic-user-profile-id",
                    .version_header = "anthropic-version", .version = "2023-06-01",
                    .beta_header = "anthropic-beta", .betas = betas},
        // Only here are cached tokens left out of the input's own count.
        .replies = {.headers = "request-id", .usage = "usage",
                    .input_counts = "input_tokens cache_creation_input_tokens cache_read_input_tokens",
                    .output_counts = "output_tokens",
                    .inner = "message", .last_types = "message_stop", .error_event = "error"},
    };
    // clang-format on
    return table;
}

}  // namespace cordon::model
