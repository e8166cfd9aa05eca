// The file that --output or --report names. A plain file is written as a draft beside it, and is replaced
// only whole. A pipe or a device is written to directly.
#pragma once

#include <filesystem>
#include <optional>

#include "inspector/process.hpp"

namespace cordon::inspector {

class OutputFile {
public:
    // What became of the bytes that were written.
    enum class Fate : std::uint8_t {
        placed,   // They are under the operator's name, and on disk.
        dropped,  // There were none, and the file is as it was.
        drafted,  // They are in `draft`, and the file is as it was.
    };

    // `flag` is for errors. Throws a Failure if the file could not be replaced.
    OutputFile(const std::string& path, std::string_view flag);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile() { std::ignore = finish(false); }

    // Where to write. Whoever does not write must let go of it before admission.
    Fd file;

    // Only the first call counts.
    [[nodiscard]] Fate finish(bool whole);

    [[nodiscard]] const std::filesystem::path& draft() const { return draft_; }
    // The socket to the placer, for the inspector's filter.
    [[nodiscard]] int link() const { return link_.get(); }

private:
    std::filesystem::path draft_;
    Fd link_;
    std::optional<Process> placer_;
    std::optional<Fate> fate_;
};

// The file that a write to `path` would reach, even through a link whose target does not exist yet.
[[nodiscard]] std::filesystem::path final_path(std::filesystem::path path);

}  // namespace cordon::inspector
