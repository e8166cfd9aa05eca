// What a checkpoint's pieces hold, and how a stored layer is opened.
//
// For each item that has changed there is a line of its kind, permissions, two times, and the sizes of its
// path and content, in decimal. The path and the content follow, and then "+", or "-" if the file changed
// while it was read, in which case its earlier version stands.
#pragma once

#include "bridge/workspace/layer.hpp"

namespace cordon::workspace {

[[nodiscard]] std::string member_head(const std::string& path, const Item& item);
inline constexpr char member_whole = '+', member_spoiled = '-';

// A run's layer as of now. One that is kept in a journal is unpacked into `scratch`, which must not exist.
[[nodiscard]] Layer open_layer(const std::string& store, Part part, const std::string& scratch);

// HOME in format 1, where the line has a mode, one time and the two sizes, and no mark follows the content.
[[nodiscard]] Layer open_home_archive(int file, const std::string& scratch);

}  // namespace cordon::workspace
