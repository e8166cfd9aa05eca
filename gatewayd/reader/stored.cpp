#include "gatewayd/reader/stored.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/protocol/exported.hpp"
#include "common/protocol/receipt.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/guard/audit/sqlite.hpp"

namespace cordon::reader {
namespace {

constexpr std::size_t max_json_file = 1 << 20;
constexpr std::size_t room_to_grow = 16 << 10;

// A folder may come from anyone. So a FIFO must not block, and a link must not aim a write at another file.
StoredFile open_in(const std::string& folder, const char* name, Access access) {
    const int mode = access == Access::write ? O_RDWR | O_NOFOLLOW : O_RDONLY;
    Fd file(::open((folder + '/' + name).c_str(), mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat about{};
    if (!file || ::fstat(file.get(), &about) != 0) return {.name = name, .error = errno};
    if (!S_ISREG(about.st_mode)) return {.name = name, .error = ENODEV};
    if (access == Access::write && about.st_nlink > 1) return {.name = name, .error = EMLINK};
    return {.name = name, .fd = std::move(file), .size_when_opened = about.st_size};
}

}  // namespace

std::string StoredFile::why_unreadable() const {
    return fmt::format("{}: {}", name, error == ENODEV ? "not a regular file" : std::strerror(error));
}

std::int64_t StoredFile::size() const {
    struct stat about{};
    return fd && ::fstat(fd.get(), &about) == 0 ? about.st_size : 0;
}

std::string StoredFile::read(std::int64_t offset, std::size_t count) const {
    std::string bytes(count, '\0');
    const ssize_t got = fd ? ::pread(fd.get(), bytes.data(), count, offset) : 0;
    bytes.resize(got > 0 ? got : 0);
    return bytes;
}

json::Value StoredFile::json() const {
    const auto length = static_cast<std::size_t>(size());
    if (length > max_json_file) return {};
    // A live run's report may have been written anew since it was measured.
    return json::parse(without_bom(read(0, length + room_to_grow))).value_or(json::Value());
}

Stored open_stored(const std::string& folder, Access access) {
    const std::string_view path = std::string_view(folder).substr(0, folder.find_last_not_of('/') + 1);
    Stored run{.name = std::string(path.substr(path.rfind('/') + 1)),
               .report = open_in(folder, "report.json", Access::read),
               .database = open_in(folder, audit::database_name, access),
               .wal = open_in(folder, audit::wal_name, access),
               .wal_index = open_in(folder, audit::wal_index_name, access),
               .receipt = open_in(folder, receipt::file_name, Access::read),
               .transcript = open_in(folder, "released/transcript", Access::read),
               .exported = open_in(folder, exported::file_name, Access::read)};
    // SQLite would create these two. It rebuilds an empty index, so a copy on read-only media opens too.
    for (StoredFile* file : {&run.wal, &run.wal_index}) {
        if (!file->fd) file->fd.reset(must(::memfd_create("cordon", MFD_CLOEXEC), "make a memory file"));
    }
    return run;
}

}  // namespace cordon::reader
