// What Cordon knows of a dialect, as one table: which requests pass, and how replies count tokens, end and
// fail. The guard reads the first half and a courier the second. Its paths are in model_routes.hpp.
//
// A request is a tree of places. An object passes only if a shape of its place has its `type`, and then keeps
// only the members that this shape lists. Lists of words are separated by single spaces.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/json/outline.hpp"
#include "common/protocol/api.hpp"
#include "gatewayd/model/sse.hpp"

namespace cordon::model {

using Features = unsigned;

// One bit each, in the order of feature_names.
namespace feature {
inline constexpr Features web_search = 1, remote_mcp = 2, code_execution = 4, remote_urls = 8, store = 16;
inline constexpr Features named_in_fields = 32;  // No word allows it, but its name in `fields` does.
}  // namespace feature

enum class Place : std::uint8_t {
    anything,
    scalars,       // One, or a list of them.
    scalar_lists,  // The same, or a list of such lists.
    flag,          // True or false, and not the 1 or "true" that some servers read as true.
    model_name,    // If the path names a model, this must be the same one.
    url,           // A data: URL, or one that the provider would fetch.
    bytes,         // The same, or bare base64. Some servers take a URL where the API says base64.
    request,
    embedding,  // The request, where it asks for embeddings.
    message,
    part,
    source,
    audio,
    video,
    file,
    call,
    tool,
    tool_choice,
    tool_list,
    tool_change,
    definition,
    container,
    network,
    reasoning,
    context,
    prompt,
    generation,
    output_format,
    stream_options,
    cache_options,
    resumption,
    safeguard,
    // Only in extensions.
    routing,
    plugin,
    thinking,
    thought,
    switches,
    google,
    cache,
};

// What happens to something whose feature is not granted. To switch a member off is to make it false.
enum class Otherwise : std::uint8_t { refuse, remove, switch_off };

struct Field {
    std::string_view keys;
    Place place = Place::anything;  // Of the value, or of each entry if it is a list.
    Features needs = 0;
    Otherwise otherwise = Otherwise::refuse;
    std::string_view restrictive;  // Values that ask the provider for less, and so need no feature.
};

// A member that some providers add to every shape of a place. If `fields` names it, it passes unread.
struct Extension {
    Place within;
    Field field;
};

struct Shape {
    Place place;
    std::string_view types;    // Values of `type`, as patterns. "-" stands for none.
    std::string_view strings;  // Instead of `types`: the bare strings that this row admits.
    std::string_view plain;    // Members that hold a scalar or a list of scalars.
    std::string_view opaque;  // Members that pass unread: schemas, arguments, settings that name no resource.
    std::array<Field, 14> fields;
    Features needs = 0;
    Otherwise otherwise = Otherwise::refuse;  // Only a list's entry can be removed.
    // Refusal is for objects whose members serve as their type, and mean nothing without them.
    Otherwise unlisted_members = Otherwise::remove;
};

struct BodyRules {
    std::span<const Shape> shapes;
    bool extended = true;     // Compatible providers add `extensions` to it.
    bool snake_case = false;  // The provider also takes each key in snake_case.
    // The type of an object whose `type` does not say what it is. Empty for any other.
    std::string_view (*implied_type)(json::Node object, Place place) = nullptr;
    // JSON objects that are merged into a request for a completion.
    std::string_view without_store;  // Where the provider stores by default.
    std::string_view for_usage;      // Where a stream has no token counts unless it is asked for them.
};

// Names in a header's list that switch features on, without the date that ends each.
struct Betas {
    std::string_view names;
    Features needs = 0;
};

struct HeaderRules {
    std::string_view passed;
    // The provider's own headers. One that is not passed counts as removed, and `fields` can admit it.
    std::string_view own;
    // Those among them that are dropped unremarked and for good: keys, accounts and the client's account of
    // itself.
    std::string_view dropped;
    std::string_view version_header, version;
    std::string_view beta_header;
    std::span<const Betas> betas;
};

struct ReplyRules {
    std::string_view headers;  // Those that reach the agent, beside the advice on when to retry.
    std::string_view usage, input_counts, output_counts;  // The member that has counts, and those to add up.
    std::string_view inner;                               // The member of an event that is the reply so far.
    // A stream ends at an event of one of these types, or with this data.
    std::string_view last_types, last_data;
    // It may also just close, once each of its choices has a reason to finish or the prompt has been blocked.
    std::string_view choices, finish_reason;
    std::array<std::string_view, 2> blocked;
    std::string_view early_error;  // The type of an error that the terminal event still follows.
    std::string_view error_event;  // The name of an event that ends the stream in an error.
    void (*dress_error)(json::Value& error) = nullptr;  // Makes an error's body into that event's data.
};

struct DialectTable {
    BodyRules body;
    HeaderRules headers;
    ReplyRules replies;
};

[[nodiscard]] const DialectTable& table_of(Dialect dialect);

[[nodiscard]] const DialectTable& chat_table();
[[nodiscard]] const DialectTable& responses_table();
[[nodiscard]] const DialectTable& messages_table();
[[nodiscard]] const DialectTable& gemini_table();
[[nodiscard]] std::span<const Extension> extensions();
[[nodiscard]] std::span<const Shape> extension_shapes();
// A plugin's type is its `id`, or "off" if it is there only to be disabled.
[[nodiscard]] std::string plugin_type(json::Node plugin);

// An error's body inside a stream, so that a cut stream never looks complete.
[[nodiscard]] Event error_event(Dialect dialect, json::Value body);

[[nodiscard]] Features features_named(const std::vector<std::string>& names);

// In a pattern, '#' stands for a digit and a last '*' for any ending.
[[nodiscard]] bool fits_pattern(std::string_view pattern, std::string_view word);
// The first pattern of the list that the word fits, or nothing.
[[nodiscard]] std::string_view pattern_for(std::string_view list, std::string_view word);
[[nodiscard]] inline bool is_listed(std::string_view list, std::string_view word) {
    return !pattern_for(list, word).empty();
}
// Removes the text up to the next separator from `list`, and gives it.
[[nodiscard]] std::string_view take_word(std::string_view& list, char separator = ' ');

}  // namespace cordon::model
