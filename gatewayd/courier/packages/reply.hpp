// Reads a registry's reply beside its way to the guard, and changes nothing in it. What it finds is only as
// true as the registry.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/packages/leads.hpp"
#include "common/text/url.hpp"
#include "gatewayd/courier/packages/archives.hpp"
#include "gatewayd/courier/response.hpp"

namespace cordon::packages {

// What a courier knows of its registry from one reply to the next.
struct Source {
    Registry registry = Registry::none;
    std::string download;  // Where cargo's index says that the files are.
};

class Reply {
public:
    Reply(Source& source, const Url& base, std::string_view target);

    // Names are in lower case.
    void read_head(const courier::Head& head);
    void read(std::string_view bytes);
    // The leads, one on each line.
    [[nodiscard]] std::string finish();

private:
    void take(std::string_view bytes);
    [[nodiscard]] bool is_listing() const;

    Source& source_;
    std::string url_;
    std::string path_;  // What continues the sink's URL, without a query.
    Leads leads_;
    bool is_kept_ = false;
    std::string listing_;
    std::optional<PythonFile> python_file_;
    std::optional<Inflater> decoder_;
};

}  // namespace cordon::packages
