#include "gatewayd/guard/hidden/passing.hpp"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "common/http/target.hpp"
#include "common/sys/mutation.hpp"
#include "common/sys/pace.hpp"

namespace cordon::gatewayd::hidden {
namespace {

bool has_handle(std::string_view text) {
    return find_handle(text) != text.npos;
}

class Expansion {
public:
    Expansion(const Plan& plan, const Handles& handles, const SinkPlan& sink, Request& request)
        : handles_(handles), sink_(sink), request_(request), room_(plan.limits.frame) {}

    // A value is never searched for handles itself, so a stranger cannot name one.
    std::string in_text(std::string_view text, const std::string& argument, bool as_json = false) {
        std::string whole;
        for (std::size_t at = find_handle(text); at != text.npos; at = find_handle(text)) {
            pace();
            whole += text.substr(0, at);
            const std::string_view handle = text.substr(at, handle_size);
            const Kept* kept = take(handle, argument);
            const std::string_view value = kept != nullptr ? kept->text : handle;
            const std::string quoted = as_json ? json::dump(value) : "";
            whole += as_json ? std::string_view(quoted).substr(1, quoted.size() - 2) : value;
            text.remove_prefix(at + handle_size);
        }
        return whole.append(text);
    }

    void in_body() {
        if (!has_handle(request_.body)) return;
        auto body = json::parse(request_.body, {.values = max_values});
        if (!body || !(body->is_object() || body->is_array()))
            return refuse("A body with a handle must be JSON, of at most 250,000 values.");
        in_value(*body, "");
        request_.body = json::dump(*body);
    }

    void in_head() {
        if (has_handle(json::dump(request_.headers))) refuse("A header cannot hold a handle.");
        if (!has_handle(request_.target)) return;
        std::string_view line = request_.target;
        const std::string method(http::take_until(line, ' '));
        http::Target target = http::normalize(line).value_or(http::Target{});
        if (has_handle(target.path)) refuse("A path cannot hold a handle.");
        for (auto& [name, value] : target.query) {
            if (has_handle(name)) refuse("A name cannot hold a handle.");
            if (value) value = in_text(*value, below("", name));
        }
        request_.target = method + ' ' + target.text();
    }

private:
    // `argument` is the names that lead to the value, joined by dots. A list adds none.
    void in_value(json::Value& value, const std::string& argument) {
        pace();
        if (json::Array* items = value.if_array()) {
            for (json::Value& item : *items) in_value(item, argument);
        } else if (json::Object* members = value.if_object()) {
            for (auto& [key, member] : *members) {
                if (has_handle(key)) refuse("A name cannot hold a handle.");
                in_value(member, below(argument, key));
            }
        } else if (has_handle(value.string())) {
            const Kept* alone = handles_.find(value.string());
            std::string text = in_text(value.string(), argument);
            if (alone != nullptr && alone->is_literal)
                value = json::parse(text).value_or(json::Value());
            else
                value = std::move(text);
        }
    }

    // A key with a dot is quoted, or it could pass for a nested argument. A path is cut at a length that no
    // entry of `takes` has, so that long keys cannot make the work quadratic.
    static std::string below(const std::string& argument, const std::string& key) {
        constexpr std::size_t longest = 512;
        const std::string name = key.empty() || key.contains('.') ? json::dump(key) : key;
        if (argument.size() + name.size() > longest)
            return argument.ends_with('*') ? argument : argument + ".*";
        return argument.empty() ? name : argument + '.' + name;
    }

    const Kept* take(std::string_view handle, const std::string& argument) {
        const Kept* kept = handles_.find(handle);
        // To the operator, text that only looks like a handle is no loss.
        if (kept == nullptr && sink_.callable) refuse("One of its handles is not from this run.");
        if (kept == nullptr || request_.hidden.flaw) return nullptr;
        if (kept->text.size() > room_) {
            refuse("Its hidden values are larger than limits.frame.");
        } else if (!utf8::is_valid(kept->text.begin(), kept->text.end())) {
            refuse("One of its hidden values is not UTF-8 text.");
        } else {
            room_ -= kept->text.size();
            carry(*kept->origin, argument);
            return kept;
        }
        return nullptr;
    }

    void carry(const Origin& origin, const std::string& argument) {
        Carried& carried = request_.hidden;
        if (!MUTATED(handle_labels)) request_.labels |= origin.labels;
        carried.untrusted_sinks.insert(origin.untrusted_sinks.begin(), origin.untrusted_sinks.end());
        const auto listed = std::ranges::find_if(sink_.takes, [&](const std::string& name) {
            return argument == name || argument.starts_with(name + '.');
        });
        if (listed == sink_.takes.end() && sink_.callable && !MUTATED(takes)) carried.misplaced = true;
        if (!carried.arguments.insert(argument).second) return;
        // A rule about "message" must also hold for a handle in "message.body".
        for (std::size_t dot = argument.find('.'); dot != argument.npos; dot = argument.find('.', dot + 1)) {
            if (carried.arguments.size() < max_handles) carried.arguments.insert(argument.substr(0, dot));
        }
        if (carried.arguments.size() >= max_handles) refuse("Too many of its arguments hold handles.");
    }

    void refuse(const char* sentence) {
        if (!request_.hidden.flaw) request_.hidden.flaw = {Reason::hidden_value, sentence};
    }

    const Handles& handles_;
    const SinkPlan& sink_;
    Request& request_;
    std::size_t room_;
};

// One of n choices tells the agent at most this many bits.
std::uint64_t price_of_choices(std::string_view arguments) {
    const auto parsed = json::parse(arguments, {.values = max_values});
    const std::size_t choices = parsed ? (*parsed)["choices"].array().size() : 0;
    return choices == 0 ? 0 : std::bit_width(choices - 1);
}

}  // namespace

void pass_on(const Plan& plan, const Handles& handles, const SinkPlan& sink, Request& request) {
    if (!plan.hides()) return;
    if (plan.result && &sink == &*plan.result) {
        ResultText whole(request.body);
        std::string text = whole.expand(plan, handles, request.body, request);
        request.body = text + whole.expand(plan, handles, "", request);
    } else if (sink.reads_handles) {
        Expansion expansion(plan, handles, sink, request);
        expansion.in_head();
        expansion.in_body();
        if (plan.ask && &sink == &plan.ask->sink) request.hidden.bits = price_of_choices(request.body);
    }
}

std::optional<Refusal> check(const Plan& plan, const Handles& handles, const SinkPlan& sink,
                             const Carried& carried) {
    if (carried.flaw) return carried.flaw;
    if (carried.misplaced && sink.approval == Approval::never)
        return Refusal{Reason::hidden_value, "A handle is in an argument that takes none."};
    if (carried.bits > 0 && handles.bits_spent + carried.bits > plan.ask->bits && !MUTATED(bits))
        return Refusal{Reason::bit_budget, "Ask without choices, or reveal the text."};
    return std::nullopt;
}

ResultText::ResultText(std::string_view whole)
    : parses_(has_handle(whole) && json::parse(whole, {.values = max_values}).has_value()) {}

std::string ResultText::expand(const Plan& plan, const Handles& handles, std::string_view piece,
                               Request& request) {
    if (!plan.hides()) return std::string(piece);
    for (std::size_t i = 0; i < piece.size() && opening_.size() < 2; ++i) {
        if (!std::string_view(" \t\r\n").contains(piece[i])) opening_ += piece[i];
    }
    // In JSON a handle can only stand in a string, which a stranger's quote must not end.
    const bool starts_list = opening_.size() == 2 && opening_[0] == '[' &&
                             std::string_view("{[\"-0123456789").contains(opening_[1]);
    const bool is_json = parses_.value_or(opening_.starts_with('"')) || opening_ == "{\"" || starts_list;
    std::string text = std::exchange(held_back_, {}).append(piece);
    if (!piece.empty()) held_back_ = text.substr(text.size() - unfinished_handle(text));
    text.resize(text.size() - held_back_.size());
    return Expansion(plan, handles, *plan.result, request).in_text(text, "text", is_json);
}

}  // namespace cordon::gatewayd::hidden
