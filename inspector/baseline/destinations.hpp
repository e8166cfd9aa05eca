// The baseline's [destinations]: the highest ceiling of each URL, address and folder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/protocol/plan.hpp"
#include "common/text/url.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {

// Somewhere that data can go, with all that lies below it.
struct Place {
    Address address;             // Empty for a folder of this host.
    std::optional<bool> secure;  // Only a URL has a scheme.
    std::string path;            // Ends in "/", so that "/v1" is no prefix of "/v10". Empty for an address.

    // Nothing for a URL that servers could read in more than one way, such as one with "..".
    [[nodiscard]] static std::optional<Place> of_url(const std::string& text);
    [[nodiscard]] static std::optional<Place> of_address(const std::string& text);
    [[nodiscard]] static Place of_folder(const fs::path& folder);
};

struct Destination {
    std::string name;  // As it was written.
    Place place;
    LabelSet ceiling = 0;  // Of Baseline::labels.
};

[[nodiscard]] std::vector<Destination> read_destination_table(const Table& table,
                                                              const std::vector<Label>& labels);

// The entries that speak of a place: the narrowest that covers it, or null if none does, and then each one
// inside it. Whatever may be sent to the place may be sent to those too.
[[nodiscard]] std::vector<const Destination*> entries_for(const std::vector<Destination>& all,
                                                          const std::optional<Place>& place);

}  // namespace cordon::inspector
