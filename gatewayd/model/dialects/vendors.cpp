// What compatible providers add to OpenAI's and Anthropic's APIs. A member passes if it only shapes the
// answer, or restricts what the provider does with the request. One that names an address, a key, another
// model or a template is not here, and so is removed.
#include "gatewayd/model/dialect.hpp"

namespace cordon::model {

std::span<const Extension> extensions() {
    using enum Place;
    using namespace feature;
    // clang-format off
    static constexpr Extension rows[]{
        // OpenRouter, and Ollama for `reasoning`.
        {request, {"provider", routing}},
        {embedding, {"provider", routing}},
        {request, {"plugins", plugin}},
        {request, {"reasoning thinking", thinking}},
        {request, {"usage", switches}},
        {request, {"top_a include_reasoning transforms", scalars}},
        {request, {"cache_control", anything}},
        {message, {"reasoning_details thinking_blocks", thought}},
        {message, {"cache_control", anything}},

        // Gemini refuses a turn that lacks the signatures of its earlier thoughts. LiteLLM passes them on.
        {request, {"extra_body", google}},
        {message, {"extra_content provider_specific_fields", google}},
        {part, {"extra_content", google}},
        {call, {"extra_content provider_specific_fields", google}},

        // Azure. Its data sources are servers that it would call, and without them the answer would be made up.
        {request, {"user_security_context", anything}},
        {request, {"data_sources", anything, named_in_fields}},

        // vLLM.
        {request, {"min_tokens use_beam_search length_penalty stop_token_ids include_stop_str_in_output "
                   "ignore_eos skip_special_tokens spaces_between_special_tokens truncate_prompt_tokens "
                   "truncation_side prompt_logprobs allowed_token_ids bad_words echo add_generation_prompt "
                   "continue_final_message add_special_tokens thinking_token_budget return_token_ids "
                   "return_tokens_as_token_ids cache_salt guided_regex guided_choice guided_grammar", scalars}},
        {request, {"structured_outputs guided_json repetition_detection documents", anything}},
        {request, {"chat_template_kwargs", switches}},

        // llama.cpp.
        {request, {"n_predict n_keep n_probs min_keep typical_p top_n_sigma repeat_penalty repeat_last_n "
                   "dynatemp_range dynatemp_exponent dry_multiplier dry_base dry_allowed_length "
                   "dry_penalty_last_n dry_sequence_breakers xtc_probability xtc_threshold mirostat "
                   "mirostat_tau mirostat_eta samplers grammar cache_prompt reasoning_format "
                   "timings_per_token enable_thinking", scalars}},
        {request, {"json_schema", anything}},

        // LiteLLM.
        {request, {"drop_params", scalars}},
        {request, {"no-log turn_off_message_logging disable_fallbacks", anything, named_in_fields,
                   Otherwise::remove, "true"}},
        {request, {"cache", cache}},
    };
    // clang-format on
    return rows;
}

std::string plugin_type(json::Node plugin) {
    return plugin["enabled"].is_false() ? "off" : plugin["id"].string();
}

std::span<const Shape> extension_shapes() {
    using enum Place;
    using namespace feature;
    // clang-format off
    static constexpr Shape shapes[]{
        {.place = routing, .types = "*",
         .plain = "order only ignore allow_fallbacks require_parameters enforce_distillable_text quantizations",
         .opaque = "sort max_price preferred_min_throughput preferred_max_latency",
         .fields = {{{"zdr", anything, named_in_fields, Otherwise::remove, "true"},
                     {"data_collection", anything, named_in_fields, Otherwise::remove, "deny"}}}},
        {.place = plugin, .types = "off response-healing context-compression moderation",
         .plain = "id enabled engine"},
        {.place = plugin, .types = "web",
         .plain = "id enabled engine max_results search_prompt include_domains exclude_domains",
         .needs = web_search, .otherwise = Otherwise::remove},
        {.place = plugin, .types = "*", .needs = named_in_fields, .otherwise = Otherwise::remove},

        {.place = thinking, .types = "*",
         .plain = "effort summary enabled exclude max_tokens budget_tokens clear_thinking"},
        {.place = thought, .types = "*",
         .plain = "id index format text summary data signature thinking", .opaque = "cache_control"},
        // Not any key: a template's arguments can replace the template.
        {.place = switches, .types = "*",
         .plain = "include enable_thinking thinking clear_thinking preserve_thinking reasoning_effort "
                  "thinking_budget"},
        {.place = google, .types = "*",
         .plain = "thought thought_signature thought_signatures thought_tag_marker media_resolution "
                  "stream_function_call_arguments",
         .opaque = "thinking_config thinkingConfig safety_settings",
         .fields = {{{"google", google}, {"cached_content", anything, store}}}},
        {.place = cache, .types = "*",
         .fields = {{{"no-cache no-store", anything, named_in_fields, Otherwise::remove, "true"}}}},
    };
    // clang-format on
    return shapes;
}

}  // namespace cordon::model
