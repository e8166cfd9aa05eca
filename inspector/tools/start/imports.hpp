// The files that a user's instructions take in with "@PATH".
#pragma once

#include "inspector/tools/start/views.hpp"

namespace cordon::inspector::start {

// The paths that follow an "@" at the start of a word, outside fenced code.
[[nodiscard]] Strings imports_in(const std::string& markdown);

// `file` is shown at `name` in the agent's HOME. The Markdown that it imports from the user's HOME is brought
// to where the agent will look for it, and any other import is named as left out.
void bring_imports(const fs::path& file, const fs::path& name, Views& views);

}  // namespace cordon::inspector::start
