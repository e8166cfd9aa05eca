#include "gatewayd/guard/audit/log.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/text/failure.hpp"

namespace cordon::audit {
namespace {

constexpr int reader_patience_ms = 5000;

constexpr const char* schema = R"(
    PRAGMA page_size = 1024;
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -256;
    PRAGMA temp_store = MEMORY;
    BEGIN;
    PRAGMA user_version = 1;
    CREATE TABLE audit(seq INTEGER PRIMARY KEY, time_us INTEGER, kind TEXT, call INTEGER, sink TEXT,
        decision TEXT, reason TEXT, rule TEXT, labels TEXT, bytes INTEGER, digest TEXT, latency_us INTEGER,
        tokens_in INTEGER, tokens_out INTEGER, detail TEXT, hash TEXT);
    COMMIT;
    PRAGMA journal_mode = WAL;
    SELECT count(*) FROM audit;)";

json::Value cell(std::string_view text) {
    return text.empty() ? json::Value() : json::Value(text);
}

json::Value cell(std::optional<std::int64_t> number) {
    return number ? json::Value(*number) : json::Value();
}

Cells to_cells(std::uint64_t seq, const Row& row) {
    const auto time = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
    return {seq,
            time.time_since_epoch().count(),
            cell(row.kind == Kind::fact ? row.fact : kind_words.at(std::to_underlying(row.kind))),
            cell(row.call),
            cell(row.sink),
            cell(row.decision ? decision_words.at(std::to_underlying(*row.decision)) : ""),
            cell(row.reason),
            cell(row.rule),
            cell(row.labels),
            cell(row.bytes),
            cell(row.digest),
            cell(row.latency_us),
            cell(row.tokens_in),
            cell(row.tokens_out),
            cell(row.detail)};
}

// 0 if the folder has no such file.
ino_t inode_of(const char* name) {
    struct stat about{};
    return ::stat(name, &about) == 0 ? about.st_ino : 0;
}

std::array<ino_t, 2> inodes_in_folder() {
    return {inode_of(database_name), inode_of(wal_name)};
}

struct DigestKeys {
    DigestKeys() {
        crypto_onetimeauth_keygen(for_tag.data());
        crypto_generichash_keygen(for_hash.data());
    }

    std::array<unsigned char, crypto_onetimeauth_KEYBYTES> for_tag{};
    std::array<unsigned char, crypto_generichash_KEYBYTES> for_hash{};
};

const DigestKeys& digest_keys() {
    static const DigestKeys keys;
    return keys;
}

}  // namespace

Log::Log(bool fsync, int tally_file)
    : database_(open_database(database_name, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)),
      tally_file_(tally_file) {
    // A reader can hold up the writer until the database has its write-ahead log, and not after.
    if (database_) sqlite3_busy_timeout(database_.get(), reader_patience_ms);
    if (database_ && run(schema) && (!fsync || run("PRAGMA synchronous = FULL"))) {
        insert_ = prepare(database_, "INSERT INTO audit VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
    }
    if (!insert_) refuse("cannot create audit.db; free some space, or choose another --state-dir");
    sqlite3_busy_timeout(database_.get(), 0);
    inodes_ = inodes_in_folder();
}

bool Log::append(const Row& row) {
    return append_all({&row, 1});
}

bool Log::append_all(std::span<const Row> rows) {
    if (!insert_ || (before_row && !before_row())) return false;
    const bool several = rows.size() > 1;
    bool committed = !several || run("BEGIN");
    std::vector<std::pair<Cells, std::string>> chained;
    for (const Row& row : rows) {
        Cells cells = to_cells(tally_.rows + chained.size(), row);
        std::string hash = chain(chained.empty() ? head_ : chained.back().second, to_line(cells));
        committed = committed && insert(cells, hash);
        chained.emplace_back(std::move(cells), std::move(hash));
    }
    if (several) committed = committed && run("COMMIT");
    if (!committed) {
        const int error = cause_of_failure();
        if (several) std::ignore = run("ROLLBACK");
        fail(error);
        return false;
    }

    for (const auto& [cells, hash] : chained) {
        head_ = hash;
        ++tally_.rows;
        if (on_row) on_row(cells, hash);
    }
    sodium_hex2bin(tally_.head.data(), tally_.head.size(), head_.data(), head_.size(), nullptr, nullptr,
                   nullptr);
    write_tally();
    // A file that was deleted or replaced still takes writes, which nobody will ever read.
    const bool in_place = inodes_in_folder() == inodes_;
    if (!in_place) fail(ENOENT);
    return in_place;
}

void Log::count(Counted how) {
    if (!insert_) return;
    if (how == Counted::allowed) ++tally_.allowed;
    if (how != Counted::allowed) ++tally_.denied;
    if (how == Counted::failed) ++tally_.failed;
    write_tally();
}

void Log::count_removed(std::uint64_t members) {
    tally_.removed += members;
    write_tally();
}

void Log::count_exported(std::uint64_t rows) {
    tally_.exported += rows;
    write_tally();
}

void Log::publish(Tally::Kept Tally::* part, const Tally::Kept& kept) {
    tally_.*part = kept;
    write_tally();
}

void Log::publish(std::uint64_t labels, bool untrusted) {
    tally_.labels = labels;
    tally_.untrusted = untrusted ? 1 : 0;
    write_tally();
}

void Log::publish_approval_time(Millis time) {
    tally_.approval_ms = time.count();
    write_tally();
}

void Log::fail(int error) {
    if (tally_.audit_failed != 0) return;
    tally_.audit_failed = error;
    write_tally();
    if (on_failure) on_failure();
}

void Log::close(const Row& last) {
    if (!insert_) return;
    const std::string counts = describe_counts(tally_.allowed, tally_.denied, tally_.failed);
    Row ending = last;
    ending.detail = counts;
    if (append(ending)) {
        tally_.closed = 1;
        tally_.ending = std::ranges::find(endings, last.reason, &EndingInfo::word) - endings.begin();
    }
    write_tally();
    insert_.reset();
    // If this fails, nothing is lost: the write-ahead log stays, and `cordon reap` folds it in.
    tally_.folded = fold(database_) ? 1 : 0;
    write_tally();
    database_.reset();
}

bool Log::run(const char* sql) const {
    return sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK;
}

bool Log::insert(const Cells& cells, std::string_view hash) const {
    int index = 0;
    const auto bind = [&](std::string_view text) {
        sqlite3_bind_text(insert_.get(), ++index, text.data(), static_cast<int>(text.size()), SQLITE_STATIC);
    };
    for (const json::Value& value : cells) {
        if (value.is_number()) {
            sqlite3_bind_int64(insert_.get(), ++index, *value.integer());
        } else {
            bind(value.string());  // A null pointer binds NULL.
        }
    }
    bind(hash);
    const bool done = sqlite3_step(insert_.get()) == SQLITE_DONE;
    sqlite3_reset(insert_.get());
    return done;
}

int Log::cause_of_failure() const {
    const int status = sqlite3_errcode(database_.get());
    if (status == SQLITE_FULL) return ENOSPC;
    if (status == SQLITE_BUSY) return EBUSY;
    const int error = sqlite3_system_errno(database_.get());
    return status == SQLITE_IOERR && error != 0 ? error : EIO;
}

void Log::write_tally() const {
    [[maybe_unused]] const ssize_t written = ::pwrite(tally_file_, &tally_, sizeof tally_, 0);
}

KeyedDigest::KeyedDigest() {
    crypto_onetimeauth_init(&state_, digest_keys().for_tag.data());
}

KeyedDigest& KeyedDigest::add(std::string_view bytes) {
    crypto_onetimeauth_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    return *this;
}

std::string KeyedDigest::hex() {
    std::array<unsigned char, crypto_onetimeauth_BYTES> tag{};
    crypto_onetimeauth_final(&state_, tag.data());
    const auto& key = digest_keys().for_hash;
    std::string digest(crypto_generichash_BYTES_MIN, '\0');
    crypto_generichash(reinterpret_cast<unsigned char*>(digest.data()), digest.size(), tag.data(), tag.size(),
                       key.data(), key.size());
    return to_hex(digest);
}

}  // namespace cordon::audit
