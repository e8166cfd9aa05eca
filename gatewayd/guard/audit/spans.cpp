#include "gatewayd/guard/audit/spans.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <utility>

namespace cordon::audit {
namespace {

constexpr std::size_t trace_id_size = 16;

using protozero::pbf_writer;

// Field numbers and values of opentelemetry-proto.
namespace otlp {
namespace request {
constexpr int resource_spans = 1;
}
namespace resource_spans {
constexpr int resource = 1, scope_spans = 2;
}
namespace resource {
constexpr int attributes = 1;
}
namespace scope_spans {
constexpr int scope = 1, spans = 2;
}
namespace scope {
constexpr int name = 1;
}
namespace span {
constexpr int trace_id = 1, span_id = 2, name = 5, kind = 6, start = 7, end = 8, attributes = 9, status = 15;
constexpr int kind_internal = 1;
}  // namespace span
namespace status {
constexpr int code = 3, code_error = 2;
}
namespace attribute {
constexpr int key = 1, value = 2, string_value = 1, int_value = 3;
}
}  // namespace otlp

void add_attribute(pbf_writer& parent, int field, const std::string& key, const json::Value& value) {
    pbf_writer attribute(parent, field);
    attribute.add_string(otlp::attribute::key, key);
    pbf_writer any(attribute, otlp::attribute::value);
    if (const auto integer = value.integer()) {
        any.add_int64(otlp::attribute::int_value, *integer);
    } else {
        any.add_string(otlp::attribute::string_value, std::string(value.string()));
    }
}

const json::Value& cell_of(const Cells& cells, std::string_view name) {
    return cells.at(std::ranges::find(columns, name) - columns.begin());
}

std::string encode_span(const std::string& trace_id, const Cells& cells, std::string_view hash) {
    const std::int64_t id = cell_of(cells, "seq").integer().value_or(0) + 1;  // No span has the id 0.
    const std::int64_t end = cell_of(cells, "time_us").integer().value_or(0);
    std::string bytes;
    pbf_writer span(bytes);
    span.add_bytes(otlp::span::trace_id, trace_id);
    span.add_bytes(otlp::span::span_id, reinterpret_cast<const char*>(&id), sizeof id);
    span.add_string(otlp::span::name, "cordon." + std::string(cell_of(cells, "kind").string()));
    span.add_enum(otlp::span::kind, otlp::span::kind_internal);
    span.add_fixed64(otlp::span::start, (end - cell_of(cells, "latency_us").integer().value_or(0)) * 1000);
    span.add_fixed64(otlp::span::end, end * 1000);
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (cells.at(i).is_null()) continue;
        add_attribute(span, otlp::span::attributes, "cordon." + std::string(columns.at(i)), cells.at(i));
    }
    add_attribute(span, otlp::span::attributes, "cordon.hash", hash);
    if (!cell_of(cells, "decision").is_null() && cell_of(cells, "decision").string() != "allow")
        pbf_writer(span, otlp::span::status).add_enum(otlp::status::code, otlp::status::code_error);
    return bytes;
}

// A nested writer finishes its message as it is destroyed.
void add_resource(pbf_writer& parent, const json::Value& attributes) {
    pbf_writer resource(parent, otlp::resource_spans::resource);
    for (const auto& [name, value] : attributes.object())
        add_attribute(resource, otlp::resource::attributes, name, value);
}

void add_resource_spans(pbf_writer& request, const json::Value& resource,
                        const std::vector<std::string>& spans) {
    pbf_writer resource_spans(request, otlp::request::resource_spans);
    add_resource(resource_spans, resource);
    pbf_writer scope_spans(resource_spans, otlp::resource_spans::scope_spans);
    pbf_writer(scope_spans, otlp::scope_spans::scope).add_string(otlp::scope::name, "cordon.audit");
    for (const std::string& span : spans) scope_spans.add_message(otlp::scope_spans::spans, span);
}

}  // namespace

void Spans::learn(const Cells& cells, std::string_view hash) {
    const std::string_view kind = cell_of(cells, "kind").string();
    if (kind == "start") {
        trace_id_.assign(trace_id_size, '\0');
        const std::string digits(hash.substr(0, 2 * trace_id_size));
        sodium_hex2bin(reinterpret_cast<unsigned char*>(trace_id_.data()), trace_id_size, digits.c_str(),
                       digits.size(), nullptr, nullptr, nullptr);
        resource_ = json::Object{{"service.name", "cordon"}, {"cordon.run", cell_of(cells, "detail")}};
    }
    if (kind != "config") return;
    const json::Value config = json::parse(cell_of(cells, "detail").string()).value_or(json::Value());
    for (const auto& [attribute, key] :
         {std::pair("service.version", "cordon"), std::pair("host.name", "host"),
          std::pair("cordon.account", "account"), std::pair("cordon.baseline_sha256", "baseline_sha256")}) {
        if (config[key].is_string()) resource_.set(attribute, config[key]);
    }
    for (const auto& [key, value] : config["tags"].object()) resource_.set("cordon.tag." + key, value);
}

void Spans::add(const Cells& cells, std::string_view hash) {
    rows_.last = cell_of(cells, "seq").integer().value_or(0);
    if (spans_.empty()) rows_.first = rows_.last;
    constexpr std::size_t framing = 4;
    bytes_ += framing + spans_.emplace_back(encode_span(trace_id_, cells, hash)).size();
}

Spans::Batch Spans::take() {
    Batch batch{.rows = rows_, .count = spans_.size()};
    pbf_writer request(batch.body);
    add_resource_spans(request, resource_, std::exchange(spans_, {}));
    bytes_ = 0;
    return batch;
}

}  // namespace cordon::audit
