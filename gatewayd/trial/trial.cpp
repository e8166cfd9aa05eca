#include "gatewayd/trial/trial.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "common/text/answer.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "common/text/suggest.hpp"
#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/mistakes.hpp"
#include "gatewayd/guard/sinks/http.hpp"
#include "gatewayd/trial/example_call.hpp"

namespace cordon::gatewayd {
namespace {

namespace fs = std::filesystem;

struct Example {
    std::size_t line;
    const SinkPlan* sink;
    json::Value given;
};

const SinkPlan* hiding_sink(const Plan& plan, std::string_view alias) {
    for (const SinkPlan* sink : plan.sinks()) {
        if (sink->alias == alias && sink->hiding) return sink;
    }
    return nullptr;
}

Example read_example(const Plan& plan, const std::string& path, std::size_t line, std::string_view text) {
    const auto given = json::parse(text);
    if (!given) {
        const std::string fault = json::explain(given.error(), text);
        reject("{}:{}: {}; each line is one JSON object", path, line, fault.substr(fault.find("column")));
    }
    if (!given->is_object())
        reject(R"({}:{}: write an object, such as {{"sink": "refund", "arguments": {{}}}})", path, line);
    const Words keys{"sink", "arguments", "hidden", "approve", "expect", "rule"};
    for (const json::Member& member : given->object()) {
        if (std::ranges::count(keys, member.key) != 0) continue;
        reject("{}:{}: unknown key \"{}\"; {}", path, line, member.key, suggest(member.key, keys));
    }
    const Words decisions{"allow", "deny", "ask", "withheld"};
    if (given->find("expect") != nullptr && std::ranges::count(decisions, (*given)["expect"].string()) == 0) {
        reject(R"({}:{}: "expect" is "allow", "deny", "ask" or "withheld")", path, line);
    }
    if (!(*given)["arguments"].is_object()) reject("{}:{}: \"arguments\" must be an object", path, line);
    if (given->find("approve") != nullptr && !(*given)["approve"].is_bool())
        reject("{}:{}: \"approve\" is true or false, without quotes", path, line);
    const auto is_sound = [&](const json::Member& each) {
        return (*given)["arguments"].find(each.key) != nullptr &&
               hiding_sink(plan, each.value.string()) != nullptr;
    };
    if (const json::Value* hidden = given->find("hidden");
        hidden != nullptr && (!hidden->is_object() || !std::ranges::all_of(hidden->object(), is_sound))) {
        reject(
            R"({}:{}: "hidden" gives, for some of the arguments, a sink with `show` or `hide`: {{"body": "inbox"}})",
            path, line);
    }
    const std::string_view alias = (*given)["sink"].string();
    Words aliases;
    for (const SinkPlan* sink : plan.sinks()) {
        if (sink->alias == alias) return {line, sink, *given};
        aliases.emplace_back(sink->alias);
    }
    reject("{}:{}: unknown sink \"{}\"; {}", path, line, alias, suggest(alias, aliases));
}

std::vector<Example> read_examples(const Plan& plan, const std::string& path) {
    const auto text = read_file(AT_FDCWD, path, 16 << 20);
    if (!text)
        reject("{}: {}; name a readable file of at most 16 MiB, with one call a line", path, last_error());
    std::vector<Example> examples;
    std::size_t line = 0;
    for (const auto piece : std::views::split(without_bom(*text), '\n')) {
        ++line;
        const std::string_view content(piece);
        const std::size_t first = content.find_first_not_of(" \t\r");
        if (first != content.npos && content[first] != '#')
            examples.push_back(read_example(plan, path, line, content));
    }
    if (examples.empty())
        reject("{} holds no call; write one JSON object a line, and end each with a line feed", path);
    return examples;
}

// The guard's audit goes here, and is not kept.
class ScratchFolder {
public:
    ScratchFolder() : path_(fs::temp_directory_path() / "cordon-try-XXXXXX") {
        if (::mkdtemp(path_.data()) == nullptr) refuse("cannot make {}: {}; set TMPDIR", path_, last_error());
        fs::current_path(path_);
    }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() {
        std::error_code kept;
        fs::remove_all(path_, kept);
    }

private:
    std::string path_;
};

// For an HTTP sink the arguments are `method`, `path` with its query, and perhaps `body`.
Request request_of(const Plan& plan, const Example& example, HttpSinks& http, ExampleCall& sink) {
    const json::Value& arguments = example.given["arguments"];
    for (std::size_t i = 0; i < plan.http.size(); ++i) {
        if (&plan.http[i].sink != example.sink) continue;
        const std::string head =
            fmt::format("{} {}\n", arguments["method"].string(), arguments["path"].string());
        Addressed routed =
            http.route(i, head, arguments["body"].is_null() ? "" : json::dump(arguments["body"]));
        sink.real = std::move(routed.sink);
        return std::move(routed.request);
    }
    return {.body = json::dump(arguments)};
}

void hide_each_value(json::Value& value, hidden::Hider& hider) {
    if (json::Array* items = value.if_array()) {
        for (json::Value& item : *items) hide_each_value(item, hider);
    } else if (json::Object* members = value.if_object()) {
        for (json::Member& member : *members) hide_each_value(member.value, hider);
    } else {
        value = hider.whole(std::move(value));
    }
}

// An example spells hidden values out. The guard gets handles for them, as if their sink had just answered.
Example with_handles(Guard& guard, Example example) {
    for (const auto& [argument, source] : example.given["hidden"].object()) {
        hidden::Hider hider(guard.handles, *hiding_sink(guard.plan, source.string()), {},
                            guard.plan.limits.frame);
        hide_each_value(*example.given.find("arguments")->find(argument), hider);
    }
    return example;
}

json::Value play(Guard& guard, HttpSinks& http, const Example& example) {
    auto owned = std::make_unique<ExampleCall>(guard.plan, *example.sink);
    const ExampleCall& sink = *owned;
    Request request = request_of(guard.plan, example, http, *owned);
    json::Value found =
        json::Object{{"line", example.line}, {"sink", example.sink->alias}, {"decision", "allow"}};
    const auto call = guard.open(std::move(owned), std::move(request), [&](const Message& message) {
        if (!message.refused || found["decision"].string() == "ask") return;
        // A call whose response is denied has still taken effect.
        found.set("decision", sink.dispatched ? "withheld" : "deny");
        found.set("reason", info(*message.refused).word);
        if (!message.body.empty()) found.set("note", message.body);
    });
    call->start();
    if (!call->rule().empty()) found.set("rule", call->rule());
    if (call->state() == CallState::waiting) {
        found.set("decision", "ask");
        found.set("reason", call->why_asked());
        std::ignore = call->decide(example.given["approve"].is_true(), ::geteuid());
    }
    const auto agrees = [&](const char* expected, const char* got) {
        return example.given.find(expected) == nullptr ||
               example.given[expected].string() == found[got].string();
    };
    found.set("ok", agrees("expect", "decision") && agrees("rule", "rule"));
    return found;
}

std::string as_line(const Example& example, const json::Value& found) {
    std::string line =
        fmt::format("line {:<4} {:<16} {:<5}", example.line, example.sink->alias, found["decision"].string());
    if (found["reason"].is_string()) line += fmt::format("  {}", found["reason"].string());
    if (found["note"].is_string()) line += fmt::format(": {}", found["note"].string());
    const std::string rule = fmt::format("rule {}", found["rule"].string());
    if (found["rule"].is_string() && !line.ends_with(rule)) line += fmt::format("  ({})", rule);
    if (!found["ok"].is_true()) {
        line += fmt::format("  FAILED: expected {} {}", example.given["expect"].string(),
                            example.given["rule"].string());
    }
    return line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
}

}  // namespace

int trial_main(const std::vector<std::string>& args) {
    const auto plan =
        args.size() == 4 ? unpack(read_all(std::stoi(args[1]), 64 << 20).value_or("")) : std::nullopt;
    if (!plan) refuse("cordon-gatewayd is from another build than cordon-inspector; install Cordon again");
    if (sodium_init() < 0 || !open_loop()) refuse("cannot start; raise the limit on open files");
    const Policy policy(*plan);
    const std::vector<Example> examples = read_examples(*plan, args[2]);
    if (!report_mistakes(review_policy(*plan, policy, nullptr)))
        return info(Ending::bad_configuration).exit_code;

    const ScratchFolder scratch;
    audit::Log log(false, -1);
    Guard guard(*plan, policy, log);
    if (!guard.begin()) refuse("cannot write in the temporary folder; free some space, or set TMPDIR");
    Http no_couriers{Plan()};
    HttpSinks http(*plan, no_couriers);
    json::Array findings;
    std::string text;
    for (const Example& example : examples)
        text += as_line(example, findings.emplace_back(play(guard, http, with_handles(guard, example))));
    if (args[3] == "json") text = json::dump(findings) + '\n';
    print_answer(printable(text));
    return std::ranges::all_of(findings, [](const json::Value& found) { return found["ok"].is_true(); }) ? 0
                                                                                                         : 1;
}

}  // namespace cordon::gatewayd
