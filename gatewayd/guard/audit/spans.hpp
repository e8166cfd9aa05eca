// A run's rows as OTLP spans. All of a span follows from the chain, so a row that the reader exports later is
// the very span that the guard would have sent.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/exported.hpp"
#include "gatewayd/guard/audit/row.hpp"

namespace cordon::audit {

class Spans {
public:
    struct Batch {
        exported::Rows rows;
        std::size_t count = 0;
        std::string body;  // An ExportTraceServiceRequest.
    };

    // Takes every row in order, added or not: the first ones say whose trace this is.
    void learn(const Cells& cells, std::string_view hash);
    void add(const Cells& cells, std::string_view hash);
    // The spans that were added since the last time.
    [[nodiscard]] Batch take();

    [[nodiscard]] std::size_t bytes() const { return bytes_; }

private:
    std::string trace_id_;
    json::Value resource_;
    std::vector<std::string> spans_;
    exported::Rows rows_;
    std::size_t bytes_ = 0;
};

}  // namespace cordon::audit
