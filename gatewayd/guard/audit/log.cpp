#include "gatewayd/guard/audit/log.hpp"

#include <unistd.h>

#include "common/text/failure.hpp"

namespace cordon::audit {
namespace {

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

// SQLite makes every path absolute, but gatewayd's uid may not be able to walk down to its folder.
const char* relative_file_system() {
    static sqlite3_vfs relative = *sqlite3_vfs_find(nullptr);
    relative.zName = "relative";
    relative.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* out) {
        sqlite3_snprintf(size, out, "%s", name);
        return SQLITE_OK;
    };
    sqlite3_vfs_register(&relative, 0);
    return relative.zName;
}

json::Value cell(std::string_view text) {
    return text.empty() ? json::Value() : json::Value(text);
}

json::Value cell(std::optional<std::int64_t> number) {
    return number ? json::Value(*number) : json::Value();
}

struct DigestKeys {
    std::array<unsigned char, crypto_onetimeauth_KEYBYTES> inner;
    std::array<unsigned char, crypto_generichash_KEYBYTES> outer;
};

const DigestKeys& digest_keys() {
    static const DigestKeys keys = [] {
        DigestKeys fresh{};
        randombytes_buf(&fresh, sizeof fresh);
        return fresh;
    }();
    return keys;
}

}  // namespace

Log::Log(bool fsync, int tally_file)
    : database_(
          open_database("audit.db", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, relative_file_system())),
      tally_file_(tally_file) {
    const auto run = [this](const char* sql) {
        return database_ && sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK;
    };
    if (run(schema) && (!fsync || run("PRAGMA synchronous = FULL"))) {
        insert_ = prepare(database_, "INSERT INTO audit VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
    }
    if (!insert_) refuse("cannot create audit.db; free some space, or choose another --state-dir");
}

bool Log::append(const Row& row) {
    if (!insert_) return false;
    const auto time = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
    const Cells cells{tally_.rows,         time.time_since_epoch().count(),
                      cell(row.kind),      cell(row.call),
                      cell(row.sink),      cell(row.decision),
                      cell(row.reason),    cell(row.rule),
                      cell(row.labels),    cell(row.bytes),
                      cell(row.digest),    cell(row.latency_us),
                      cell(row.tokens_in), cell(row.tokens_out),
                      cell(row.detail)};
    std::string hash = chain(head_, to_line(cells));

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
    const bool committed = sqlite3_step(insert_.get()) == SQLITE_DONE;
    sqlite3_reset(insert_.get());
    if (!committed) return false;

    head_ = std::move(hash);
    ++tally_.rows;
    sodium_hex2bin(tally_.head.data(), tally_.head.size(), head_.data(), head_.size(), nullptr, nullptr,
                   nullptr);
    publish();
    if (on_row) on_row(cells, head_);
    return true;
}

void Log::count(bool allowed) {
    ++(allowed ? tally_.allowed : tally_.denied);
    publish();
}

void Log::close(const Row& last) {
    tally_.closed = append(last) ? 1 : 0;
    publish();
    insert_.reset();
    // Leaves one plain file, which opens on read-only media too. If this fails, nothing is lost.
    sqlite3_exec(database_.get(), "PRAGMA journal_mode = OFF", nullptr, nullptr, nullptr);
    database_.reset();
}

void Log::publish() const {
    [[maybe_unused]] const ssize_t written = ::pwrite(tally_file_, &tally_, sizeof tally_, 0);
}

KeyedDigest::KeyedDigest() {
    crypto_onetimeauth_init(&state_, digest_keys().inner.data());
}

KeyedDigest& KeyedDigest::add(std::string_view bytes) {
    crypto_onetimeauth_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    return *this;
}

// Poly1305 is four times as fast as BLAKE2b, but two of its tags would give its key away. So it serves
// as a universal hash only: the tag goes nowhere but into the keyed BLAKE2b.
std::string KeyedDigest::hex() {
    std::array<unsigned char, crypto_onetimeauth_BYTES> tag{};
    crypto_onetimeauth_final(&state_, tag.data());
    std::string digest(crypto_generichash_BYTES_MIN, '\0');
    const auto& key = digest_keys().outer;
    crypto_generichash(reinterpret_cast<unsigned char*>(digest.data()), digest.size(), tag.data(), tag.size(),
                       key.data(), key.size());
    return to_hex(digest);
}

}  // namespace cordon::audit
