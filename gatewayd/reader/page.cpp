// cordon audit html
#include "gatewayd/reader/output.hpp"
#include "gatewayd/reader/timeline.hpp"
#include "gatewayd/reader/verdict.hpp"

namespace cordon::reader {
namespace {

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --ink: #1c2330; --quiet: #5d6878; --line: #d9dee6; --paper: #fff; --wash: #f4f6f9;
        --good: #17703a; --bad: #b42318; --wait: #8f5b00; --mark: #1d5bd0 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --quiet: #9aa5b5; --line: #353d4a; --paper: #14181f; --wash: #1d232d;
          --good: #62c987; --bad: #ff8a7e; --wait: #e5b454; --mark: #7fabff } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 66rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.15rem; margin: 2rem 0 .6rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25rem .9rem .25rem 0; border-bottom: 1px solid var(--line) }
th { color: var(--quiet); font-weight: 500; white-space: nowrap }
td { min-width: 3rem } .times td:nth-child(-n+3), .facts td:first-child { white-space: nowrap }
.times td:nth-child(4), .sinks td:nth-child(-n+2) { min-width: 7rem }
.verdict { background: var(--wash); border-left: 4px solid currentcolor; padding: .6rem 1rem; margin: 1rem 0 }
.verdict span { color: var(--ink) }
.good { color: var(--good) } .bad { color: var(--bad) } .wait { color: var(--wait) } .mark { color: var(--mark) }
.quiet { color: var(--quiet); fill: var(--quiet) }
svg { width: 100%; fill: var(--ink) } rect { fill: var(--wash); stroke: var(--line) }
path { fill: none; stroke: var(--quiet); stroke-width: 1 }
svg .held { stroke: var(--mark); stroke-width: 2 } svg .blocked { stroke: var(--bad); stroke-width: 1.5; stroke-dasharray: 5 4 }
</style>
)";

// The details of the rows that say what ran, by kind.
using Setup = std::map<std::string, json::Array, std::less<>>;

void take_setup(Setup& setup, const StoredRow& row) {
    const std::string_view detail = row.text(Column::detail);
    json::Value parsed = json::parse(detail).value_or(json::Value());
    setup[std::string(row.kind())].push_back(parsed.is_object() ? std::move(parsed) : json::Value(detail));
}

// A list as "a, b", and an object as "key: value; key: value".
std::string in_words(const json::Value& value) {
    if (value.is_string()) return std::string(value.string());
    if (value.is_bool()) return value.is_true() ? "yes" : "no";
    std::string words(value.digits());
    for (const json::Value& item : value.array()) words += (words.empty() ? "" : ", ") + in_words(item);
    for (const auto& [key, member] : value.object()) {
        if (const std::string text = in_words(member); !text.empty())
            words += fmt::format("{}{}: {}", words.empty() ? "" : "; ", key, text);
    }
    return words;
}

std::string spaced(std::string_view labels) {
    const LabelNames names = split_labels(labels);
    return in_words(json::Array(names.begin(), names.end()));
}

Markup heading(const Stored& run, const Verdict& verdict, const Setup& setup) {
    const json::Value report = run.report.json();
    const auto start = setup.find("start");
    const std::string id = start != setup.end() ? in_words(start->second.front()) : run.name;
    const Status status = verdict.finding.status;
    const bool unfinished = status == Status::running || status == Status::interrupted;
    const std::string_view style = status == Status::intact ? "good" : unfinished ? "wait" : "bad";
    Markup top = markup("<title>Cordon run {0}</title>\n<h1>Run {0}</h1>\n", id);
    top += markup("<p>By its report it started at {}, and its ending is <b>{}</b>.",
                  report["started"].string(), report["ending"].string());
    if (report["allowed"].is_number())
        top +=
            markup(" Calls: {} allowed, {} denied.", report["allowed"].digits(), report["denied"].digits());
    top += markup(
        "</p>\n<p class=\"verdict {}\"><b>{}</b>: <span>{}. This page shows the {} rows that are "
        "chained.</span></p>\n",
        style, verdict.finding.word(), verdict.finding.why, verdict.rows);
    return top;
}

Markup weaker_options(const json::Array& options) {
    if (options.empty()) return {};
    Markup items;
    for (const json::Value& each : options)
        items += markup("<li><b class=wait>{}</b> {}\n", each["option"].string(), each["means"].string());
    return markup("<h2>Weaker options taken</h2>\n<ul>{}</ul>\n", items);
}

Markup sink_table(const json::Array& sinks, const Verdict& verdict) {
    Markup rows;
    for (json::Value sink : sinks) {
        const std::string alias(sink.take("alias").string());
        const auto found = verdict.sinks.find(alias);
        const SinkUse use = found != verdict.sinks.end() ? found->second : SinkUse{};
        const std::string type(sink.take("type").string());
        // These two see other sinks' calls, and get none of their own.
        const bool observes = type == "person" || type == "auditor";
        const auto count = [observes](std::int64_t calls) { return observes ? "" : std::to_string(calls); };
        const std::string ceiling = spaced(sink.take("ceiling").string());
        const std::string label(sink.take("label").string());
        rows += markup("<tr><td><b>{}</b><td>{}<td>{}<td>{}<td>{}<td>{}<td class=quiet>{}\n", alias, type,
                       ceiling, label, count(use.dispatched), count(use.denied), in_words(sink));
    }
    return markup(
        "<table class=sinks><tr><th>Sink<th>Type<th>May "
        "receive<th>Adds<th>Sent<th>Denied<th>Terms\n{}</table>\n",
        rows);
}

Markup fact_table(Setup& setup) {
    constexpr std::array<std::pair<const char*, const char*>, 9> titles{{{"config", "Configuration"},
                                                                         {"agent", "Agent"},
                                                                         {"labels", "Labels"},
                                                                         {"grant", "Grant"},
                                                                         {"url", "URL"},
                                                                         {"policy", "Policy"},
                                                                         {"parameter", "Parameter"},
                                                                         {"limits", "Limits"},
                                                                         {"verified", "The kernel showed"}}};
    Markup rows;
    for (const auto& [kind, title] : titles) {
        for (const json::Value& fact : setup[kind])
            rows += markup("<tr><td>{}<td>{}\n", title, in_words(fact));
    }
    return markup("<table class=facts>{}</table>\n", rows);
}

Markup timeline_table(Timeline& timeline) {
    const Markup lines = timeline.finish();
    const char* note = timeline.is_abridged()
                           ? "<p class=quiet>This run is long, so events that repeat are counted. "
                             "<code>cordon audit show</code> prints every row.</p>\n"
                           : "";
    return markup(
        "<h2>What happened</h2>\n{}<table class=times><tr><th>Time "
        "(UTC)<th>Call<th>Event<th>Sink<th>\n{}</table>\n",
        markup(note), lines);
}

}  // namespace

int write_page(const Stored& run, const Query& query) {
    Setup setup;
    Timeline timeline;
    const Verdict verdict = judge(run, query, [&](const StoredRow& row) {
        if (row.is_setup()) take_setup(setup, row);
        timeline.add(row);
    });
    Markup page = heading(run, verdict, setup);
    page += weaker_options(setup["weaker"]);
    if (setup["config"].empty()) {
        page += markup("<p>This audit does not record what the run was allowed.</p>\n");
    } else {
        page += markup("<h2>Which data could go where</h2>\n{}{}", draw_flow(setup["sink"], timeline.held()),
                       sink_table(setup["sink"], verdict));
    }
    page += timeline_table(timeline);
    page += markup(
        "<h2>What ran, and what it was allowed</h2>\n{}<p class=quiet>Head of the chain: {}</p>\n</html>\n",
        fact_table(setup), verdict.head);
    put(page_head);
    put(page.html);
    const int code = verdict.exit_code(query);
    if (code != 0) complain(fmt::format("{}: {}", verdict.finding.word(), verdict.finding.why));
    return code;
}

}  // namespace cordon::reader
