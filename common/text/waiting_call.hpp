// A call that waits for approval, as `cordon watch` and the panel show it. The text must still pass
// `visible`.
#pragma once

#include <fmt/core.h>

#include <string>

#include "common/json/json.hpp"

namespace cordon {

// This many levels of a call's arguments get a line for each value.
inline constexpr int argument_levels_shown = 4;

// Strings stay in JSON's quotes, so a newline in one cannot start a line that looks like ours.
inline void indent_to(std::string& out, const json::Value& value, const std::string& margin) {
    const std::string inner = margin + "  ";
    if (!value.object().empty()) {
        for (const json::Member& member : value.object()) {
            out += &member == value.object().data() ? "{\n" : ",\n";
            out += inner + json::dump(member.key) + ": ";
            indent_to(out, member.value, inner);
        }
        out += '\n' + margin + '}';
    } else if (!value.array().empty()) {
        for (const json::Value& item : value.array()) {
            out += &item == value.array().data() ? "[\n" : ",\n";
            out += inner;
            indent_to(out, item, inner);
        }
        out += '\n' + margin + ']';
    } else {
        json::dump_to(out, value);
    }
}

inline std::string call_as_text(const json::Value& call) {
    std::string text =
        fmt::format("run {}, call {}, to {}\n  asked because: {}\n  labels: {}\n  denied in: {} s\n",
                    call["run"].string(), call["call"].digits(), call["sink"].string(),
                    call["reason"].string(), call["labels"].string(), call["seconds_left"].digits());
    if (call.find("account") != nullptr) text += fmt::format("  account: {}\n", json::dump(call["account"]));
    std::string sources;
    for (const json::Value& source : call["untrusted_by"].array())
        sources.append(sources.empty() ? "" : ", ").append(source.string());
    if (!sources.empty()) text += fmt::format("  untrusted by: {}\n", sources);
    if (call["hidden"].is_array()) {
        std::string strangers;
        for (const json::Value& source : call["hidden_from"].array())
            strangers.append(strangers.empty() ? "" : ", ").append(source.string());
        text += fmt::format("  {} is in: {}\n",
                            strangers.empty() ? "hidden text" : "a stranger's text, from " + strangers + ',',
                            json::dump(call["hidden"]));
    }
    for (const auto& [name, value] : call["params"].object())
        text += fmt::format("  parameter {}: {}\n", name, json::dump(value));
    for (const char* part : {"target", "headers", "arguments"}) {
        if (call.find(part) == nullptr) continue;
        text += fmt::format("  {}: ", part);
        indent_to(text, call[part], "  ");
        text += '\n';
    }
    return text;
}

}  // namespace cordon
