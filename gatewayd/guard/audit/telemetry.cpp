#include "gatewayd/guard/audit/telemetry.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::size_t max_queued_bytes = 1 << 20;  // Beyond it, new spans are dropped.
constexpr Millis batch_delay{100};
constexpr Millis export_timeout{5000};

// The three protobuf wire types that a span needs. Field numbers are those of opentelemetry-proto.
std::string varint(std::uint64_t value) {
    std::string out;
    for (; value >= 0x80; value >>= 7) out += static_cast<char>((value & 0x7f) | 0x80);
    return out += static_cast<char>(value);
}

std::string number_field(unsigned field, std::uint64_t value) {
    return varint(field << 3) + varint(value);
}

std::string fixed_field(unsigned field, std::uint64_t value) {
    std::string out = varint(field << 3 | 1);
    for (int byte = 0; byte < 8; ++byte) out += static_cast<char>(value >> byte * 8);
    return out;
}

std::string bytes_field(unsigned field, std::string_view bytes) {
    return (varint(field << 3 | 2) + varint(bytes.size())).append(bytes);
}

std::string attribute(std::string_view key, const json::Value& value) {
    const auto integer = value.integer();
    return bytes_field(1, key) +
           bytes_field(2, integer ? number_field(3, *integer) : bytes_field(1, value.string()));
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
    if (spans_.size() >= max_queued_bytes) return;
    const auto cell = [&cells](std::string_view name) -> const json::Value& {
        return cells.at(std::ranges::find(audit::columns, name) - audit::columns.begin());
    };
    const std::int64_t end = *cell("time_us").integer();
    constexpr int internal = 1, error = 2;
    std::string span =
        bytes_field(1, trace_id_) + bytes_field(2, fixed_field(1, *cell("seq").integer() + 1).substr(1)) +
        bytes_field(5, "cordon." + std::string(cell("kind").string())) + number_field(6, internal) +
        fixed_field(7, (end - cell("latency_us").integer().value_or(0)) * 1000) + fixed_field(8, end * 1000);
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (cells.at(i).is_null()) continue;
        span += bytes_field(9, attribute("cordon." + std::string(audit::columns.at(i)), cells.at(i)));
    }
    span += bytes_field(9, attribute("cordon.hash", hash));
    if (!cell("decision").is_null() && cell("decision").string() != "allow")
        span += bytes_field(15, number_field(3, error));
    spans_ += bytes_field(2, span);
    if (!timer_.active()) timer_.start(batch_delay);
    if (spans_.size() >= max_queued_bytes / 4) flush();
}

void Telemetry::flush() {
    if (transfer_ || spans_.empty()) return;
    const std::string resource = bytes_field(1, attribute("service.name", "cordon")) +
                                 bytes_field(1, attribute("service.version", CORDON_VERSION)) +
                                 bytes_field(1, attribute("cordon.run", run_));
    const std::string scope_spans =
        bytes_field(1, bytes_field(1, "cordon.audit")) + std::exchange(spans_, {});
    transfer_.emplace(
        http_, route_,
        Transfer::Request{.url = route_.url,
                          .headers = {"Content-Type: application/x-protobuf"},
                          .body = bytes_field(1, bytes_field(1, resource) + bytes_field(2, scope_spans))},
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
