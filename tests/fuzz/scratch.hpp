// Real folders for the targets that read and write trees.
#pragma once

#include <fcntl.h>

#include <filesystem>

#include "common/files/tree.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {

class Scratch {
public:
    Scratch() {
        std::string name = std::filesystem::temp_directory_path() / "cordon-fuzz-XXXXXX";
        HOLDS(::mkdtemp(name.data()) != nullptr);
        path_ = name;
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code stays;
        std::filesystem::remove_all(path_, stays);
    }

    [[nodiscard]] Fd folder(const char* name) const {
        std::filesystem::create_directories(path_ / name);
        return Fd(::open((path_ / name).c_str(), O_PATH | O_DIRECTORY));
    }

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

}  // namespace cordon::fuzz
