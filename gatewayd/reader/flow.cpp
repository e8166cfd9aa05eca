#include "gatewayd/reader/flow.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace cordon::reader {
namespace {

constexpr std::size_t max_groups = 40;
constexpr std::size_t names_in_box = 3;
constexpr std::size_t longest_name = 44;
constexpr std::int64_t box_height = 34, box_gap = 14, top_margin = 28;
constexpr std::int64_t label_width = 220, sinks_x = 560, picture_width = 960;

// Sinks with one ceiling share a box, so that thousands of tools still make a picture.
struct Group {
    LabelNames ceiling;
    std::vector<std::string_view> aliases;
};

std::vector<Group> group_by_ceiling(const json::Array& sinks) {
    std::map<LabelNames, std::vector<std::string_view>> by_ceiling;
    for (const json::Value& sink : sinks)
        by_ceiling[split_labels(sink["ceiling"].string())].push_back(sink["alias"].string());
    std::vector<Group> groups;
    groups.reserve(by_ceiling.size());
    for (const auto& [ceiling, aliases] : by_ceiling) groups.push_back({ceiling, aliases});
    std::ranges::stable_sort(groups, std::greater(), [](const Group& group) { return group.ceiling.size(); });
    return groups;
}

std::string caption_of(const Group& group) {
    std::string caption;
    std::size_t shown = 0;
    for (const std::string_view alias : group.aliases) {
        if (shown == names_in_box || (shown > 0 && caption.size() + alias.size() > longest_name - 12)) break;
        caption.append(shown++ == 0 ? "" : ", ").append(alias.substr(0, longest_name));
    }
    return shown == group.aliases.size()
               ? caption
               : fmt::format("{} and {} more", caption, group.aliases.size() - shown);
}

// The middle of box `index` of `count`, spread over the picture's height.
std::int64_t middle_of(std::size_t index, std::size_t count, std::int64_t height) {
    return top_margin +
           height * static_cast<std::int64_t>(2 * index + 1) / static_cast<std::int64_t>(2 * count);
}

Markup draw_box(std::int64_t x, std::int64_t middle, std::int64_t width, std::string_view style,
                std::string_view text) {
    return markup(
        R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}" rx="6"/><text x="{}" y="{}">{}</text>)",
        style, x, middle - box_height / 2, width, box_height, x + 12, middle + 5, text);
}

Markup draw_line(std::int64_t from_y, std::int64_t to_y, std::string_view style) {
    constexpr std::int64_t bend = (label_width + sinks_x) / 2;
    return markup(R"(<path class="{}" d="M{} {}C{} {} {} {} {} {}"/>)", style, label_width, from_y, bend,
                  from_y, bend, to_y, sinks_x, to_y);
}

}  // namespace

LabelNames split_labels(std::string_view list) {
    LabelNames names;
    for (const auto name : std::views::split(list, ',')) {
        if (!name.empty()) names.emplace(name.begin(), name.end());
    }
    return names;
}

Markup draw_flow(const json::Array& sinks, const LabelNames& held) {
    LabelNames labels = held;
    for (const json::Value& sink : sinks) labels.merge(split_labels(sink["label"].string()));
    std::vector<Group> groups = group_by_ceiling(sinks);
    const std::size_t left_out = groups.size() - std::min(groups.size(), max_groups);
    groups.resize(groups.size() - left_out);
    const std::int64_t height =
        (box_height + box_gap) * static_cast<std::int64_t>(std::max(labels.size(), groups.size()));

    Markup lines, boxes;
    for (std::size_t number = 0; const std::string& label : labels) {
        const std::int64_t y = middle_of(number++, labels.size(), height);
        const bool is_held = held.contains(label);
        boxes += draw_box(1, y, label_width, is_held ? "held" : "", label);
        for (std::size_t i = 0; i < groups.size(); ++i) {
            const std::int64_t to_y = middle_of(i, groups.size(), height);
            if (groups[i].ceiling.contains(label)) {
                lines += draw_line(y, to_y, is_held ? "held" : "");
            } else if (is_held) {
                lines += draw_line(y, to_y, "blocked");
            }
        }
    }
    for (std::size_t i = 0; i < groups.size(); ++i) {
        const bool open = std::ranges::includes(groups[i].ceiling, held);
        boxes += draw_box(sinks_x, middle_of(i, groups.size(), height), picture_width - sinks_x - 1,
                          open ? "" : "blocked", caption_of(groups[i]));
    }
    Markup picture = markup(
        R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Labels, and the sinks that admit them">)"
        R"(<text class="quiet" x="1" y="14">Labels</text><text class="quiet" x="{}" y="14">Sinks</text>{}{}</svg>)"
        "<p class=quiet>A solid line means that the sink's ceiling admits the label. Blue labels are those "
        "that the run "
        "came to hold. A dashed red line means that the label closes the sink.</p>\n",
        picture_width, top_margin + height, sinks_x, lines, boxes);
    if (left_out > 0)
        picture += markup("<p>{} more ceilings are not drawn.</p>\n", static_cast<std::int64_t>(left_out));
    return picture;
}

}  // namespace cordon::reader
