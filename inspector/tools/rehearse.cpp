#include "inspector/tools/rehearse.hpp"

#include "common/protocol/finding.hpp"
#include "inspector/admit/launch.hpp"
#include "inspector/supervise/supervise.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_nesting = 8;

// The guard has met the servers, so its sizes and its word that the text is printable are not relied on.
std::string text_in(std::span<const char> field, std::size_t size) {
    std::string text(field.data(), std::min(size, field.size()));
    std::ranges::replace_if(
        text, [](unsigned char byte) { return byte != '\n' && byte != '\t' && byte < ' '; }, '?');
    return text;
}

// Rebuilds the value that starts at the first record, and moves past it.
json::Value take_finding(std::span<const Finding>& records, std::size_t depth) {
    using Kind = Finding::Kind;
    const Finding& first = records.front();
    records = records.subspan(1);
    if (first.kind == Kind::yes || first.kind == Kind::no) return first.kind == Kind::yes;
    if (first.kind == Kind::number) return first.number;
    if (first.kind == Kind::text) {
        std::string text = text_in(first.text, first.text_size);
        for (; !records.empty() && records.front().kind == Kind::more_text; records = records.subspan(1))
            text += text_in(records.front().text, records.front().text_size);
        return text;
    }
    if ((first.kind != Kind::list && first.kind != Kind::group) || depth == max_nesting) return {};
    json::Array list;
    json::Object group;
    while (!records.empty() && records.front().kind != Kind::end) {
        std::string name = text_in(records.front().name, records.front().name_size);
        json::Value value = take_finding(records, depth + 1);
        if (first.kind == Kind::list) {
            list.push_back(std::move(value));
        } else {
            group.push_back({std::move(name), std::move(value)});
        }
    }
    if (!records.empty()) records = records.subspan(1);
    return first.kind == Kind::list ? json::Value(std::move(list)) : json::Value(std::move(group));
}

json::Value read_findings(const Fd& file) {
    const auto count = static_cast<std::size_t>(must(::lseek(file.get(), 0, SEEK_END), "read the findings")) /
                       sizeof(Finding);
    if (count > max_findings) refuse("the servers list more tools than Cordon can describe");
    std::vector<Finding> records(count);
    must(::pread(file.get(), records.data(), count * sizeof(Finding), 0), "read the findings");
    std::span<const Finding> rest = records;
    return rest.empty() ? json::Value() : take_finding(rest, 0);
}

// The guard reads back what a server has said, to explain why it did not start.
Pipe keep_server_stderr(const Server& /*server*/, uid_t /*owner*/) {
    Fd file = make_memory_file();
    return {copy_of(file.get()), std::move(file)};
}

// Nothing is shown or recorded.
Parts parts_that_note(Rehearsal& rehearsal) {
    const auto note = [&rehearsal](std::string_view step, std::string_view detail) {
        rehearsal.steps.emplace_back(step, detail);
    };
    return {.add_outlets = [](Run& /*run*/, Plumbing& /*plumbing*/) {},
            .make_server_stderr = keep_server_stderr,
            .on_step = note,
            .on_notice = [note](const std::string& notice) { note("workspace", notice); }};
}

}  // namespace

std::string server_fault(const Plan& plan, const Rehearsal& found, std::size_t server) {
    const Server& planned = plan.servers.at(server);
    const std::string_view trouble = found.servers.at(server)["trouble"].string();
    if (trouble.empty()) return "";
    if (planned.endpoint && trouble.contains("; ")) return std::string(trouble);  // It names the fix itself.
    std::string message =
        fmt::format("{}; check its {}", trouble,
                    planned.endpoint ? "url and headers" : "command and its read, write and network keys");
    const json::Array& errors = found.found["stderr"].array();
    if (server >= errors.size()) return message;
    for (const json::Value& line : errors[server].array())
        message += fmt::format("\n      | {}", line.string());
    return message;
}

std::string tool_fault(const Plan& plan, const Rehearsal& found, std::size_t tool) {
    const Tool& planned = plan.tools.at(tool);
    const std::string_view closed = found.tools.at(tool)["closed"].string();
    if (closed.empty()) return "";
    if (closed == "changed")
        return "its definition is not the pinned one; if the change is yours, run `cordon pin`";
    if (closed == "unlisted") return "its server did not list its tools; mend the server first";
    const mcp::OfferInfo& kind = info(planned.offer);
    if (!kind.defined) return fmt::format("its server has no {}; name another server", kind.plural);
    if (closed != "missing")
        return "its server lists it twice, or with invalid header annotations; mend the server";
    Words offered;
    for (const json::Value& other : found.unaliased) {
        if (other["server"].integer() == planned.server && other["kind"].string() == kind.noun)
            offered.push_back(other["name"].string());
    }
    return fmt::format("its server lists no {} \"{}\"; {}", kind.noun, planned.sink.name,
                       offered.empty() ? "correct its name" : suggest(planned.sink.name, offered));
}

Rehearsal rehearse(Config config, const fs::path& state) {
    config.plan.rehearsal = true;
    // A configuration may leave the workspace's path to --workspace, which a rehearsal does not have.
    if (config.workspace.path.empty()) config.plan.workspace.reset();
    const Fd findings = make_memory_file();
    Rehearsal rehearsal;
    Run run(std::move(config), state, open_null());
    Launch launch(run, parts_that_note(rehearsal), copy_of(findings.get()));
    run.site.on_unreadable = [&rehearsal](std::string text) {
        rehearsal.unreadable.push_back(std::move(text));
    };
    try {
        launch.build();
    } catch (const Failure& failure) {
        rehearsal.failure = failure;
    } catch (const std::exception& error) {
        rehearsal.failure = Failure{Ending::internal_error, error.what()};
    }
    const Ending why = conclude(run, rehearsal.failure ? rehearsal.failure->ending : Ending::stopped);
    if (why == Ending::cleanup_failed) {
        rehearsal.failure = Failure{why, ""};
    } else {
        std::error_code kept;
        fs::remove_all(run.folder.path, kept);
    }

    rehearsal.found = read_findings(findings);
    const json::Value& found = rehearsal.found;
    rehearsal.servers = found["servers"].array();
    rehearsal.tools = found["tools"].array();
    rehearsal.unaliased = found["unaliased"].array();
    rehearsal.mistakes = found["mistakes"].array();
    if (rehearsal.failure && rehearsal.failure->message.empty()) {
        rehearsal.failure->message =
            found["error"].is_string() ? found["error"].string() : info(rehearsal.failure->ending).advice;
    }
    return rehearsal;
}

}  // namespace cordon::inspector
