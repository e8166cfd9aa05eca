// A server's measured file. It is copied once, and the copy is both hashed and run.
// A measured folder is hashed where it is, and shown read-only.
#pragma once

#include "common/sys/fd.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

struct Measured {
    fs::path path;  // Canonical: where the sandbox shows the copy.
    Fd copy;        // Sealed. Empty for a folder, and for an unmeasured server.
    std::string sha256;
    // The server's command, with every mention of the file turned into `path`, so no link leads past the
    // copy.
    std::string executable;
    std::vector<std::string> arguments;
};

[[nodiscard]] Measured measure(const StdioServer& server, const std::string& name);

}  // namespace cordon::inspector
