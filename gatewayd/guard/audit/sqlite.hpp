// Owned SQLite handles, and the files of an audit.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string_view>

namespace cordon::audit {

struct Release {
    void operator()(sqlite3* database) const { sqlite3_close(database); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Database = std::unique_ptr<sqlite3, Release>;
using Statement = std::unique_ptr<sqlite3_stmt, Release>;

inline constexpr const char* database_name = "audit.db";
inline constexpr const char* wal_name = "audit.db-wal";
inline constexpr const char* wal_index_name = "audit.db-shm";

// SQLite makes every path absolute, but this process's uid may not be able to walk down to its folder.
inline const char* relative_file_system() {
    static sqlite3_vfs relative = *sqlite3_vfs_find(nullptr);
    relative.zName = "relative";
    relative.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* out) {
        sqlite3_snprintf(size, out, "%s", name);
        return SQLITE_OK;
    };
    sqlite3_vfs_register(&relative, 0);
    return relative.zName;
}

// Empty on failure, like `prepare`. The connection never removes a file.
inline Database open_database(const char* name, int flags) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(name, &opened, flags | SQLITE_OPEN_NOMUTEX, relative_file_system());
    Database database(opened);
    if (status != SQLITE_OK) return nullptr;
    int persist = 1;
    sqlite3_file_control(opened, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    return database;
}

inline Statement prepare(const Database& database, const char* sql) {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(database.get(), sql, -1, &statement, nullptr);
    return Statement(statement);
}

// Moves the write-ahead log's rows into the database, which is then one plain file that opens on read-only
// media too. If true, the log and its index are of no more use, and whoever has the right may remove them.
inline bool fold(const Database& database) {
    sqlite3_exec(database.get(), "PRAGMA journal_size_limit = 0", nullptr, nullptr, nullptr);
    const Statement change = prepare(database, "PRAGMA journal_mode = OFF");
    if (!change || sqlite3_step(change.get()) != SQLITE_ROW) return false;
    const auto* mode = reinterpret_cast<const char*>(sqlite3_column_text(change.get(), 0));
    return mode != nullptr && mode == std::string_view("off") && sqlite3_step(change.get()) == SQLITE_DONE;
}

}  // namespace cordon::audit
