#include "inspector/runtime/bubblewrap/measure.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_measured = 1 << 30;
constexpr std::size_t max_tree_entries = 500'000;
constexpr std::uint64_t max_tree_bytes = std::uint64_t{8} << 30;

// Covers each entry's path and kind, a file's bytes and whether it is executable, and a link's text.
class TreeDigest {
public:
    explicit TreeDigest(const std::string& server) : server_(server) {}

    std::string of(const fs::path& folder) {
        for (const std::string& name : names_in(folder)) add_entry(folder / name, name);
        return hash_.hex();
    }

private:
    [[noreturn]] void unreadable(const fs::path& path, const std::string& cause) const {
        refuse("server {}: cannot read {}: {}; make it readable", server_, path.string(), cause);
    }

    [[noreturn]] void too_large() const {
        refuse("server {}: a measured folder holds at most 500,000 entries and 8 GiB; name a narrower one",
               server_);
    }

    [[nodiscard]] std::vector<std::string> names_in(const fs::path& folder) const {
        std::vector<std::string> names;
        std::error_code error;
        fs::path last = folder;
        for (fs::recursive_directory_iterator each(folder, error); !error && each != end(each);
             each.increment(error)) {
            if (names.size() == max_tree_entries) too_large();
            last = each->path();
            names.push_back(last.string().substr(folder.string().size() + 1));
        }
        if (error) unreadable(last, error.message());
        std::ranges::sort(names);
        return names;
    }

    // No path holds a NUL, so two different trees never give the same text.
    void record(std::string_view kind, std::string_view name, std::string_view content) {
        for (const std::string_view field : {kind, name, content}) hash_.add(field).add({"\0", 1});
    }

    void add_entry(const fs::path& path, const std::string& name) {
        struct stat about{};
        if (::lstat(path.c_str(), &about) != 0) unreadable(path, last_error());
        if (S_ISDIR(about.st_mode)) return record("folder", name, "");
        if (S_ISREG(about.st_mode))
            return record((about.st_mode & S_IXUSR) != 0 ? "program" : "file", name, digest_of_file(path));
        // In a read-only grant a socket, pipe or device leads nowhere.
        if (!S_ISLNK(about.st_mode)) return record("other", name, "");
        std::error_code error;
        record("link", name, fs::read_symlink(path, error).string());
        if (error) unreadable(path, error.message());
    }

    std::string digest_of_file(const fs::path& path) {
        const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
        if (!file) unreadable(path, last_error());
        Sha256 content;
        while (true) {
            const ssize_t got = ::read(file.get(), block_.data(), block_.size());
            if (got < 0) unreadable(path, last_error());
            if (got == 0) return content.hex();
            bytes_ += got;
            if (bytes_ > max_tree_bytes) too_large();
            content.add(std::string_view(block_.data(), got));
        }
    }

    const std::string& server_;
    Sha256 hash_;
    std::string block_ = std::string(64 << 10, '\0');
    std::uint64_t bytes_ = 0;
};

void copy_and_hash(Measured& measured, const std::string& name) {
    const Fd file(::open(measured.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    measured.copy = make_memory_file();
    Sha256 hash;
    std::string block(64 << 10, '\0');
    std::size_t total = 0;
    for (ssize_t got = 0; (got = file ? ::read(file.get(), block.data(), block.size()) : -1) != 0;) {
        if (got < 0)
            refuse("server {}: cannot read {}: {}; make it readable", name, measured.path.string(),
                   last_error());
        const std::string_view bytes(block.data(), got);
        total += bytes.size();
        if (total > max_measured) refuse("server {}: a measured file is at most 1 GiB", name);
        hash.add(bytes);
        must(write_all(measured.copy.get(), bytes) ? 0 : -1, "copy a measured file");
    }
    must(::fcntl(measured.copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK),
         "seal a measured file");
    measured.sha256 = hash.hex();
}

}  // namespace

Measured measure(const StdioServer& server, const std::string& name) {
    const Program& program = server.program;
    const std::string& command = program.command[0];
    const fs::path executable = command.contains('/') ? (program.workdir / command).lexically_normal()
                                                      : find_program(command, program.env.at("PATH").text);
    if (executable.empty())
        refuse("server {}: {} is not on its PATH; give the program's whole path", name, command);
    const fs::path named = server.measure.empty() ? executable : server.measure;

    std::error_code error;
    Measured measured{
        .path = fs::canonical(named, error), .executable = executable, .arguments = program.command};
    if (!error && !server.measure.empty() && fs::is_directory(measured.path)) {
        if (!server.unmeasured) measured.sha256 = TreeDigest(name).of(measured.path);
        return measured;
    }
    if (error || !fs::is_regular_file(measured.path)) {
        refuse("server {}: {} is not a file; correct its command or measure key", name, named.string());
    }
    const auto is_measured = [&](const fs::path& path) {
        return fs::canonical(path, error) == measured.path;
    };
    if (is_measured(executable)) measured.executable = measured.path;
    for (std::string& argument : std::span(measured.arguments).subspan(1)) {
        if (is_measured(program.workdir / argument)) argument = measured.path;
    }
    if (!server.unmeasured) copy_and_hash(measured, name);
    return measured;
}

}  // namespace cordon::inspector
