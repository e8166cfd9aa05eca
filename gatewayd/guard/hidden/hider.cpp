#include "gatewayd/guard/hidden/hider.hpp"

#include <algorithm>
#include <utility>

#include "common/http/target.hpp"
#include "common/sys/mutation.hpp"
#include "common/sys/pace.hpp"

namespace cordon::gatewayd::hidden {
namespace {

constexpr std::string_view id_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:@+";
constexpr std::size_t longest_id = 64, shortest_echo = 8;

// A sink without lists hides the whole response to a call that carried hidden values.
const Hiding everything{.hide = {Pointer{}}};

void gather_words(std::string_view text, std::set<std::string, std::less<>>& words) {
    while (!text.empty()) {
        pace();
        const std::string_view word = text.substr(0, text.find_first_not_of(id_characters));
        if (word.size() >= shortest_echo && word.size() <= longest_id) words.emplace(word);
        text.remove_prefix(std::min(word.size() + 1, text.size()));
    }
}

void gather_words_in(const json::Value& value, std::set<std::string, std::less<>>& words) {
    gather_words(value.string(), words);
    for (const json::Value& item : value.array()) gather_words_in(item, words);
    for (const json::Member& member : value.object()) gather_words_in(member.value, words);
}

// Any other type may be a stranger's file, however much it looks like the server's own document.
bool declares_json(std::string_view headers) {
    while (!headers.empty()) {
        std::string_view line = http::take_until(headers, '\r');
        if (line.starts_with('\n')) line.remove_prefix(1);
        const std::string field = json::fold_case(http::take_until(line, ';'));
        if (field.starts_with("content-type:")) return field.contains("/json") || field.contains("+json");
    }
    return false;
}

std::optional<json::Value> read_json(std::string_view text) {
    auto parsed = json::parse(text, {.values = max_values});
    return parsed ? std::optional(std::move(*parsed)) : std::nullopt;
}

json::Value text_part(std::string text) {
    return json::Object{{"type", "text"}, {"text", std::move(text)}};
}

// The parts' text if they have nothing else, and otherwise the parts themselves.
json::Value plain_form(json::Value content) {
    std::string text;
    for (const json::Value& part : content.array()) {
        if (part["type"].string() != "text" || !part["text"].is_string()) return content;
        text.append(text.empty() ? "" : "\n").append(part["text"].string());
    }
    return text;
}

}  // namespace

std::unique_ptr<Hider> Hider::for_call(const Plan& plan, Handles& handles, const SinkPlan& sink,
                                       const Request& request) {
    const bool reveals = plan.reveal && &sink == &*plan.reveal;
    const bool may_echo = !request.hidden.arguments.empty() && !MUTATED(echo);
    if (!sink.reads_handles || reveals || !(sink.hiding || may_echo) || MUTATED(hide)) return nullptr;
    return std::make_unique<Hider>(handles, sink, request, plan.limits.frame);
}

Hider::Hider(Handles& handles, const SinkPlan& sink, const Request& request, std::size_t largest)
    : handles_(handles),
      hiding_(sink.hiding ? *sink.hiding : everything),
      carried_labels_(MUTATED(inherit) ? 0 : request.labels),
      carries_(!request.hidden.arguments.empty() && !MUTATED(echo)),
      largest_(largest) {
    Origin origin{sink.label | carried_labels_};
    if (!MUTATED(inherit)) origin.untrusted_sinks = request.hidden.untrusted_sinks;
    if (!sink.trusted) origin.untrusted_sinks.insert(sink.alias);
    origin_ = std::make_shared<const Origin>(std::move(origin));
    if (!carries_ || hiding_.show.empty()) return;
    gather_words(request.target, words_sent_);
    gather_words(request.body, words_sent_);
    // An escape joins the word that follows it, so the values count as the server reads them too.
    gather_words_in(read_json(request.body).value_or(json::Value()), words_sent_);
    std::string_view target = request.target;
    http::take_until(target, ' ');
    for (const auto& [name, value] : http::normalize(target).value_or(http::Target{}).query)
        gather_words(value.value_or(""), words_sent_);
}

std::optional<Reason> Hider::fault(const Response& response) const {
    if (overflowed_) return Reason::hidden_limit;
    if (applied_ || (response.body.empty() && response.headers.empty())) return std::nullopt;
    return Reason::response_ceiling;
}

// What a server shows can depend on the hidden values that it was sent.
LabelSet Hider::shown_labels() const {
    return hiding_.show_label | (hiding_.show.empty() ? 0 : carried_labels_);
}

std::string Hider::whole(json::Value value) {
    applied_ = true;
    const bool is_literal = value.is_number() || value.is_bool();
    std::string text = value.is_string() ? std::move(*value.if_string()) : json::dump(value);
    auto handle = handles_.keep({std::move(text), is_literal, origin_});
    overflowed_ = overflowed_ || !handle;
    return std::move(handle).value_or("");
}

Hider::Place Hider::Place::below(std::string_view name) const {
    Place next{.shown = shown};
    const auto follow = [name](const auto& pointers, auto& rests, bool& ended) {
        for (const std::span<const std::string> pointer : pointers) {
            if (pointer.front() != "*" && pointer.front() != name) continue;
            if (pointer.size() == 1)
                ended = true;
            else
                rests.push_back(pointer.subspan(1));
        }
    };
    follow(show, next.show, next.shown);
    follow(hide, next.hide, next.hidden);
    return next;
}

bool Hider::Place::names(std::string_view key) const {
    const auto starts_with_key = [key](std::span<const std::string> pointer) {
        return pointer.front() == key;
    };
    return std::ranges::any_of(show, starts_with_key) || std::ranges::any_of(hide, starts_with_key);
}

Hider::Place Hider::root() const {
    // Even its shape can depend on the hidden values that were sent, and only `show` adds their labels.
    Place place{.hidden = carries_ && hiding_.show.empty()};
    for (const Pointer& pointer : hiding_.show) {
        if (pointer.empty())
            place.shown = true;
        else
            place.show.emplace_back(pointer);
    }
    for (const Pointer& pointer : hiding_.hide) {
        if (pointer.empty())
            place.hidden = true;
        else
            place.hide.emplace_back(pointer);
    }
    return place;
}

// A pointer that leads into a scalar, or by a name into a list, was written for another response.
bool Hider::fits(const json::Value& value, const Place& place) {
    pace();
    if (place.hidden || !place.leads_on() || value.is_null()) return true;
    if (value.is_object()) {
        return std::ranges::all_of(value.object(), [&](const json::Member& member) {
            return fits(member.value, place.below(member.key));
        });
    }
    const auto is_index = [](std::span<const std::string> pointer) {
        return pointer.front() == "*" || pointer.front().find_first_not_of("0123456789") == std::string::npos;
    };
    if (!value.is_array() || !std::ranges::all_of(place.show, is_index) ||
        !std::ranges::all_of(place.hide, is_index))
        return false;
    std::size_t index = 0;
    return std::ranges::all_of(value.array(), [&](const json::Value& item) {
        return fits(item, place.below(std::to_string(index++)));
    });
}

bool Hider::filter_document(json::Value& value) {
    const Place place = root();
    if (place.hidden || (!fits(value, place) && !MUTATED(shape))) return false;
    applied_ = true;
    filter(value, place);
    return true;
}

// A server may copy what it was sent into a member that is shown. After a call with hidden values, a string
// is therefore shown only if it has the form of an id or a date, and was not in the request.
bool Hider::may_be_echo(std::string_view text) const {
    return carries_ && (text.size() > longest_id || text.find_first_not_of(id_characters) != text.npos ||
                        words_sent_.contains(text));
}

void Hider::filter(json::Value& value, const Place& place) {
    pace();
    if (place.hidden || may_be_echo(value.string())) {
        value = whole(std::move(value));
    } else if (json::Object* members = value.if_object()) {
        filter_members(*members, place);
    } else if (json::Array* items = value.if_array()) {
        filter_items(*items, place);
    }
}

void Hider::filter_members(json::Object& members, const Place& place) {
    json::Object kept;
    json::Object rest;
    for (json::Member& member : members) {
        const Place next = place.below(member.key);
        if ((!next.shown && !next.hidden && !next.leads_on()) || member.key == rest_key) {
            rest.push_back(std::move(member));
            continue;
        }
        filter(member.value, next);
        // A key that only `*` matched is the server's text, and not the operator's.
        const bool is_trusted = place.names(member.key) || (place.shown && !may_be_echo(member.key));
        if (!is_trusted && !MUTATED(hidden_keys)) member.key = whole(std::move(member.key));
        kept.push_back(std::move(member));
    }
    if (!rest.empty()) kept.push_back({std::string(rest_key), whole(std::move(rest))});
    members = std::move(kept);
}

void Hider::filter_items(json::Array& items, const Place& place) {
    json::Array kept;
    json::Array rest;
    for (std::size_t i = 0; i < items.size(); ++i) {
        const Place next = place.below(std::to_string(i));
        const bool is_named = next.shown || next.hidden || next.leads_on();
        if (is_named) filter(items[i], next);
        (is_named ? kept : rest).push_back(std::move(items[i]));
    }
    if (!rest.empty()) kept.emplace_back(whole(std::move(rest)));
    items = std::move(kept);
}

// The pointers are for the structured content if there is any, and otherwise for the text, read as JSON.
json::Value Hider::tool_result(json::Value result) {
    const bool failed = result["isError"].is_true();
    json::Value content = plain_form(result.take("content"));
    json::Value structured = result.take("structuredContent");
    if (!structured.folded().empty()) structured = read_json(structured.folded()).value_or(structured);
    const bool is_structured = !structured.is_null();
    std::optional<json::Value> data = read_json(content.string());

    // The SDKs wrap in {"result": ...} whatever is no object.
    const bool is_wrapped =
        structured.object().size() == 1 && structured.find("result") != nullptr && !root().names("result");
    const auto repeats = [&](const json::Value& value) {
        return json::dump(data.value_or(content)) == json::dump(value) ||
               (value.is_string() && value.string() == content.string());
    };
    const bool is_empty = content.is_string() && content.string().empty();
    const bool says_more =
        is_structured && !is_empty && !repeats(structured) && !(is_wrapped && repeats(structured["result"]));
    if (is_structured) data = is_wrapped ? structured.take("result") : std::move(structured);

    json::Value shown = json::Object{{"isError", failed}};
    json::Array parts;
    if (data && data->folded().empty() && !failed && filter_document(*data)) {
        parts.push_back(text_part(json::dump(*data)));
        if (is_wrapped) data = json::Object{{"result", std::move(*data)}};
        if (is_structured) shown.set("structuredContent", std::move(*data));
    } else {
        const std::string handle = whole(is_structured ? std::move(*data) : std::exchange(content, {}));
        parts.push_back(text_part(handle));
        if (is_structured) shown.set("structuredContent", json::Object{{std::string(rest_key), handle}});
    }
    if (says_more) parts.push_back(text_part(whole(std::move(content))));
    shown.set("content", std::move(parts));
    return shown;
}

Response Hider::http_reply(const Response& reply) {
    Response shown{reply.status, "cordon-hidden-headers: " + whole(reply.headers) + "\r\n"};
    if (reply.body.empty()) return shown;
    // A range that the agent chose could make a stranger's text look like the whole document.
    const bool is_document = reply.status / 100 == 2 && reply.status != 206 && declares_json(reply.headers);
    auto data = is_document ? read_json(reply.body) : std::nullopt;
    const bool filtered = data && filter_document(*data);
    shown.headers += filtered ? "content-type: application/json\r\n" : "content-type: text/plain\r\n";
    shown.body = filtered ? json::dump(*data) : whole(reply.body);
    return shown;
}

}  // namespace cordon::gatewayd::hidden
