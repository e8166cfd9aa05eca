#include "gatewayd/guard/audit/telemetry.hpp"

#include <protozero/pbf_writer.hpp>

namespace cordon::gatewayd {
namespace {

constexpr std::size_t max_queued_bytes = 1 << 20;  // Beyond it, new spans are dropped.
constexpr Millis batch_delay{100};
constexpr Millis export_timeout{5000};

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

std::string encode_span(const std::string& trace_id, const audit::Cells& cells, std::string_view hash) {
    const auto cell = [&cells](std::string_view name) -> const json::Value& {
        return cells.at(std::ranges::find(audit::columns, name) - audit::columns.begin());
    };
    const std::int64_t id = *cell("seq").integer() + 1;  // No span has the id 0.
    const std::int64_t end = *cell("time_us").integer();
    std::string bytes;
    pbf_writer span(bytes);
    span.add_bytes(otlp::span::trace_id, trace_id);
    span.add_bytes(otlp::span::span_id, reinterpret_cast<const char*>(&id), sizeof id);
    span.add_string(otlp::span::name, "cordon." + std::string(cell("kind").string()));
    span.add_enum(otlp::span::kind, otlp::span::kind_internal);
    span.add_fixed64(otlp::span::start, (end - cell("latency_us").integer().value_or(0)) * 1000);
    span.add_fixed64(otlp::span::end, end * 1000);
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (cells.at(i).is_null()) continue;
        add_attribute(span, otlp::span::attributes, "cordon." + std::string(audit::columns.at(i)),
                      cells.at(i));
    }
    add_attribute(span, otlp::span::attributes, "cordon.hash", hash);
    if (!cell("decision").is_null() && cell("decision").string() != "allow")
        pbf_writer(span, otlp::span::status).add_enum(otlp::status::code, otlp::status::code_error);
    return bytes;
}

// A nested writer finishes its message as it is destroyed.
void add_resource(pbf_writer& parent, const std::string& run) {
    pbf_writer resource(parent, otlp::resource_spans::resource);
    add_attribute(resource, otlp::resource::attributes, "service.name", "cordon");
    add_attribute(resource, otlp::resource::attributes, "service.version", CORDON_VERSION);
    add_attribute(resource, otlp::resource::attributes, "cordon.run", run);
}

void add_resource_spans(pbf_writer& request, const std::string& run, const std::vector<std::string>& spans) {
    pbf_writer resource_spans(request, otlp::request::resource_spans);
    add_resource(resource_spans, run);
    pbf_writer scope_spans(resource_spans, otlp::resource_spans::scope_spans);
    pbf_writer(scope_spans, otlp::scope_spans::scope).add_string(otlp::scope::name, "cordon.audit");
    for (const std::string& span : spans) scope_spans.add_message(otlp::scope_spans::spans, span);
}

}  // namespace

Telemetry::Telemetry(Http& http, const Endpoint& collector, std::string run)
    : http_(http), route_(http.route(collector)), run_(std::move(run)), trace_id_(16, '\0'), timer_([this] {
          transfer_.reset();
          flush();
      }) {
    randombytes_buf(trace_id_.data(), trace_id_.size());
}

void Telemetry::add(const audit::Cells& cells, std::string_view hash) {
    if (queued_bytes_ >= max_queued_bytes) return;
    constexpr std::size_t framing = 4;
    queued_bytes_ += framing + spans_.emplace_back(encode_span(trace_id_, cells, hash)).size();
    if (!timer_.active()) timer_.start(batch_delay);
    if (queued_bytes_ >= max_queued_bytes / 4) flush();
}

void Telemetry::flush() {
    if (transfer_ || spans_.empty()) return;
    std::string body;
    pbf_writer request(body);
    add_resource_spans(request, run_, std::exchange(spans_, {}));
    queued_bytes_ = 0;
    transfer_.emplace(
        http_, route_,
        Transfer::Request{
            .url = route_.url, .headers = {"Content-Type: application/x-protobuf"}, .body = std::move(body)},
        [this] { finish_export(); });
    timer_.start(export_timeout);
}

// The answer is dropped unread, and a failed batch is not retried: the audit is the record.
void Telemetry::finish_export() {
    transfer_->body.clear();
    if (!transfer_->done()) return;
    transfer_.reset();
    timer_.start(batch_delay);
}

}  // namespace cordon::gatewayd
