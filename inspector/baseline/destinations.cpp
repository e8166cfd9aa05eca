#include "inspector/baseline/destinations.hpp"

#include "common/http/target.hpp"
#include "common/json/json.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

std::string with_last_slash(const std::string& path) {
    return path.ends_with('/') ? path : path + '/';
}

std::optional<Place> place_named(const std::string& name) {
    if (name.starts_with('/')) return Place::of_folder(name);
    if (name.find_first_of("*?#") != name.npos) return std::nullopt;
    return name.contains("://") ? Place::of_url(name) : Place::of_address(name);
}

bool covers(const Place& wide, const Place& narrow) {
    return wide.address == narrow.address && (!wide.secure || wide.secure == narrow.secure) &&
           narrow.path.starts_with(wide.path);
}

// Some servers ignore the case of a path, and what follows a ";" in each of its segments.
std::string loosely_spelled(const std::string& path) {
    std::string loose = json::fold_case(path);
    constexpr std::string_view semicolon = "%3b";  // As a normalized path has it.
    for (std::size_t at = loose.find(semicolon); at != loose.npos; at = loose.find(semicolon, at))
        loose.erase(at, loose.find('/', at) - at);
    return loose;
}

// Another spelling must not get round a lower ceiling.
bool may_overlap(const Place& first, const Place& second) {
    const std::string one = loosely_spelled(first.path);
    const std::string other = loosely_spelled(second.path);
    return first.address == second.address && (one.starts_with(other) || other.starts_with(one));
}

}  // namespace

std::optional<Place> Place::of_url(const std::string& text) {
    const auto url = parse_url(text);
    if (!url) return std::nullopt;
    const auto target = http::normalize(url->target.substr(0, url->target.find('?')));
    if (!target || target->path.contains("%2F")) return std::nullopt;
    return Place{url->address, url->secure, with_last_slash(target->path)};
}

std::optional<Place> Place::of_address(const std::string& text) {
    const auto address = parse_address(text);
    if (!address) return std::nullopt;
    return Place{.address = *address};
}

Place Place::of_folder(const fs::path& folder) {
    return {.path = with_last_slash(folder.lexically_normal())};
}

std::vector<Destination> read_destination_table(const Table& table, const std::vector<Label>& labels) {
    const Plan scale{.labels = labels};
    std::vector<Destination> all;
    for (const std::string& name : table.keys()) {
        const auto place = place_named(name);
        if (!place) {
            table.fail(name, R"(write a URL, an address or a folder, in quotes and without "*": )"
                             R"("https://llm.example/", "db.example:5432" or "/srv/data")");
        }
        all.push_back({name, *place, read_ceiling(table, name, scale)});
    }
    return all;
}

std::vector<const Destination*> entries_for(const std::vector<Destination>& all,
                                            const std::optional<Place>& place) {
    if (!place) return {nullptr};
    const Destination* covering = nullptr;
    std::size_t depth = 0;
    for (const Destination& entry : all) {
        if (!covers(entry.place, *place) || entry.place.path.size() < depth) continue;
        covering = &entry;
        depth = entry.place.path.size();
    }
    std::vector<const Destination*> found{covering};
    for (const Destination& entry : all) {
        if (&entry != covering && entry.place.path.size() >= depth && may_overlap(entry.place, *place))
            found.push_back(&entry);
    }
    return found;
}

}  // namespace cordon::inspector
