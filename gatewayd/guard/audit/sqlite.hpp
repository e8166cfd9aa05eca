// Owned SQLite handles.
#pragma once

#include <sqlite3.h>

#include <memory>

namespace cordon::audit {

struct Release {
    void operator()(sqlite3* database) const { sqlite3_close(database); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Database = std::unique_ptr<sqlite3, Release>;
using Statement = std::unique_ptr<sqlite3_stmt, Release>;

// Empty on failure, like `prepare`.
inline Database open_database(const char* path, int flags, const char* file_system = nullptr) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path, &opened, flags | SQLITE_OPEN_NOMUTEX, file_system);
    Database database(opened);
    return status == SQLITE_OK ? std::move(database) : nullptr;
}

inline Statement prepare(const Database& database, const char* sql) {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(database.get(), sql, -1, &statement, nullptr);
    return Statement(statement);
}

}  // namespace cordon::audit
