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

private:
    std::filesystem::path path_;
};

// Does nothing if something is in the way.
inline void put_file(int root, std::string_view path, std::string_view content, mode_t mode) {
    for (std::size_t slash = path.find('/'); slash != path.npos; slash = path.find('/', slash + 1)) {
        const Fd above = open_beneath(root, parent_of(path.substr(0, slash)), O_PATH);
        ::mkdirat(above.get(), std::string(last_name(path.substr(0, slash))).c_str(), 0755);
    }
    const Fd folder = open_beneath(root, parent_of(path), O_PATH);
    const std::string name(last_name(path));
    if (S_ISLNK(mode)) {
        std::ignore = ::symlinkat(std::string(content).c_str(), folder.get(), name.c_str());
    } else {
        write_all(open_beneath(folder.get(), name, O_WRONLY | O_CREAT | O_EXCL, mode).get(), content);
    }
}

// Each file's and link's kind and content, by path.
using Contents = std::map<std::string, std::pair<mode_t, std::string>>;

inline Contents contents_of(int root, const std::string& folder = "") {
    Contents all;
    for (const auto& [name, entry] : list_beneath(root, folder).value_or(Listing())) {
        const std::string path = join_path(folder, name);
        const struct stat about = stat_beneath(root, path).value();
        if (entry.is_folder()) {
            all.merge(contents_of(root, path));
        } else {
            all[path] = {about.st_mode & (S_IFMT | S_IXUSR), read_beneath(root, path, about).value()};
        }
    }
    return all;
}

}  // namespace cordon::fuzz
