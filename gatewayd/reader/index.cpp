#include "gatewayd/reader/index.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <utility>
#include <vector>

#include "common/protocol/receipt.hpp"
#include "common/text/keys.hpp"
#include "gatewayd/guard/audit/sqlite.hpp"

namespace cordon::reader {
namespace {

// Another version may print or judge a run differently, so it voids every entry.
constexpr std::string_view index_format = "cordon index 1 " CORDON_VERSION "\n";
constexpr std::time_t coarsest_clock = 2;  // Seconds, of a file system.

void add_to(crypto_generichash_state& sum, std::string_view bytes) {
    crypto_generichash_update(&sum, as_bytes(bytes), bytes.size());
}

void begin_sum(crypto_generichash_state& sum, std::string_view stamp) {
    crypto_generichash_init(&sum, nullptr, 0, crypto_generichash_BYTES_MIN);
    add_to(sum, index_format);
    add_to(sum, stamp);
}

// Nobody else could have put an entry there, and writing to it cannot change another file.
Fd open_own_index(const std::string& state) {
    const Fd folder(::open(state.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct stat about{};
    if (!folder || ::fstat(folder.get(), &about) != 0 || about.st_uid != ::geteuid()) return {};
    Fd file(::openat(folder.get(), ".index", O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    const bool own = file && ::fstat(file.get(), &about) == 0 && S_ISREG(about.st_mode) &&
                     about.st_uid == ::geteuid() && about.st_nlink == 1 && (about.st_mode & 077) == 0;
    // A second search at the same time reads the runs themselves, and does not wait behind a pager.
    return own && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : Fd();
}

}  // namespace

std::optional<std::string> stamp_of(const std::string& folder) {
    const Fd run(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (run.get() < 0) return std::nullopt;
    const std::time_t settled = std::time(nullptr) - coarsest_clock;
    std::string stamp;
    for (const char* name :
         {audit::database_name, audit::wal_name, "report.json", receipt::file_name, "released/transcript"}) {
        struct stat about{};
        if (::fstatat(run.get(), name, &about, 0) != 0 && errno != ENOENT) return std::nullopt;
        if (about.st_ctim.tv_sec >= settled) return std::nullopt;
        // Not the modification time, which a file's owner can set back.
        const std::array<std::int64_t, 4> facts{static_cast<std::int64_t>(about.st_ino), about.st_size,
                                                about.st_ctim.tv_sec, about.st_ctim.tv_nsec};
        stamp.append(reinterpret_cast<const char*>(facts.data()), sizeof facts);
    }
    return stamp;
}

Index::Index(std::string state) : state_(std::move(state)), file_(open_own_index(state_)) {
    if (file_) read_heads();
}

// Whatever follows a head that makes no sense is written over.
void Index::read_heads() {
    const std::int64_t size = ::lseek(file_.get(), 0, SEEK_END);
    for (Head head; ::pread(file_.get(), &head, sizeof head, end_) == sizeof head;) {
        const std::int64_t body = end_ + static_cast<std::int64_t>(sizeof head);
        if (head.run.front() == '\0' || head.run.back() != '\0' || head.size < 0 || head.size > size - body)
            return;
        entries_[head.run.data()] = {end_, head};
        end_ = body + head.size;
    }
}

bool Index::read_range(std::int64_t offset, std::int64_t size, const Take& take) {
    while (size > 0) {
        const ssize_t got = ::pread(file_.get(), block_.data(), std::min(size, std::ssize(block_)), offset);
        if (got <= 0) return false;
        take(std::string_view(block_).substr(0, got));
        offset += got;
        size -= got;
    }
    return true;
}

bool Index::write_at(std::int64_t offset, std::string_view bytes) const {
    return ::pwrite(file_.get(), bytes.data(), bytes.size(), offset) == std::ssize(bytes);
}

bool Index::is_current(const std::string& run, std::string_view stamp) {
    const auto entry = entries_.find(run);
    if (entry == entries_.end()) return false;
    crypto_generichash_state sum;
    begin_sum(sum, stamp);
    const bool read = replay(run, [&sum](std::string_view piece) { add_to(sum, piece); });
    add_to(sum, run);
    Checksum checksum{};
    crypto_generichash_final(&sum, checksum.data(), checksum.size());
    entry->second.used = read && checksum == entry->second.head.checksum;
    if (entry->second.used) return true;
    entries_.erase(entry);
    return false;
}

bool Index::replay(const std::string& run, const Take& take) {
    const Entry& entry = entries_.at(run);
    return read_range(entry.offset + static_cast<std::int64_t>(sizeof(Head)), entry.head.size, take);
}

void Index::begin(std::string_view stamp) {
    if (file_) begun_size_ = 0;
    begin_sum(begun_sum_, stamp);
}

void Index::append(std::string_view piece) {
    if (!begun_size_) return;
    if (!write_at(end_ + static_cast<std::int64_t>(sizeof(Head)) + *begun_size_, piece))
        return begun_size_.reset();
    add_to(begun_sum_, piece);
    *begun_size_ += std::ssize(piece);
}

void Index::commit(const std::string& run) {
    const std::optional<std::int64_t> size = std::exchange(begun_size_, std::nullopt);
    if (!size) return;
    Head head{.size = *size};
    run.copy(head.run.data(), head.run.size() - 1);
    add_to(begun_sum_, run);
    crypto_generichash_final(&begun_sum_, head.checksum.data(), head.checksum.size());
    if (!write_at(end_, {reinterpret_cast<const char*>(&head), sizeof head})) return;
    entries_[run] = {end_, head, true};
    end_ += static_cast<std::int64_t>(sizeof head) + head.size;
}

// In place. An entry that a crash leaves half moved fails its checksum.
void Index::compact() {
    if (!file_) return;
    std::vector<Entry> kept;
    for (const auto& [run, entry] : std::exchange(entries_, {})) {
        if (entry.used || ::access((state_ + '/' + run).c_str(), F_OK) == 0) kept.push_back(entry);
    }
    std::ranges::sort(kept, {}, &Entry::offset);
    end_ = 0;
    for (const Entry& entry : kept) {
        const std::int64_t size = static_cast<std::int64_t>(sizeof(Head)) + entry.head.size;
        if (entry.offset == end_) {
            end_ += size;
            continue;
        }
        std::ignore = read_range(entry.offset, size, [this](std::string_view piece) {
            if (write_at(end_, piece)) end_ += std::ssize(piece);
        });
    }
    [[maybe_unused]] const int cut = ::ftruncate(file_.get(), end_);
}

}  // namespace cordon::reader
