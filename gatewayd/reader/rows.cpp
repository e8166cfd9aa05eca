#include "gatewayd/reader/rows.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>

#include "common/text/failure.hpp"
#include "gatewayd/guard/audit/sqlite.hpp"
#include "gatewayd/reader/verbs.hpp"

namespace cordon::reader {
namespace {

constexpr int max_cell = 16 << 20;
constexpr int lock_patience_ms = 2000;

// SQLite asks for files by name, and the reader can open none. So it is given those that are open already.
const Stored* lent = nullptr;

int lent_descriptor(std::string_view name) {
    for (const StoredFile* file : {&lent->database, &lent->wal, &lent->wal_index}) {
        if (file->name == name && file->fd) return file->fd.get();
    }
    errno = ENOENT;
    return -1;
}

int open_lent(const char* name, int /*flags*/, int /*mode*/) {
    const int fd = lent_descriptor(name);
    return fd < 0 ? -1 : ::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int stat_lent(const char* name, struct stat* about) {
    const int fd = lent_descriptor(name);
    return fd < 0 ? -1 : ::fstat(fd, about);
}

audit::Database open_lent_database(const Stored& run, Access access) {
    lent = &run;
    sqlite3_vfs* files = sqlite3_vfs_find(nullptr);
    files->xSetSystemCall(files, "open", reinterpret_cast<sqlite3_syscall_ptr>(open_lent));
    files->xSetSystemCall(files, "stat", reinterpret_cast<sqlite3_syscall_ptr>(stat_lent));
    audit::Database database =
        access == Access::write
            ? audit::open_database(audit::database_name, SQLITE_OPEN_READWRITE)
            : audit::open_database("file:audit.db?readonly_shm=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
    if (!database) return nullptr;
    sqlite3_limit(database.get(), SQLITE_LIMIT_LENGTH, max_cell);
    sqlite3_busy_timeout(database.get(), lock_patience_ms);
    return database;
}

json::Value read_cell(sqlite3_stmt* row, int column) {
    switch (sqlite3_column_type(row, column)) {
        case SQLITE_NULL: return {};
        case SQLITE_INTEGER: return sqlite3_column_int64(row, column);
        case SQLITE_TEXT: {
            const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, column));
            return std::string_view(text, sqlite3_column_bytes(row, column));
        }
        default: return false;  // No row is written with another type, so this fails its hash.
    }
}

}  // namespace

json::Object StoredRow::members() const {
    json::Object all;
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (!cells.at(i).is_null()) all.push_back({std::string(audit::columns.at(i)), cells.at(i)});
    }
    all.push_back({"hash", hash});
    return all;
}

// Not gmtime, which opens the time zone's file.
std::string StoredRow::time() const {
    using namespace std::chrono;
    const sys_time<milliseconds> moment(milliseconds(number(Column::time_us) / 1000));
    const sys_days midnight = floor<days>(moment);
    const year_month_day date(midnight);
    const hh_mm_ss clock(moment - midnight);
    return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:03}", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                       clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                       clock.subseconds().count());
}

bool StoredRow::is_setup() const {
    constexpr std::array<std::string_view, 12> kinds{"start", "policy", "parameter", "config",
                                                     "agent", "labels", "limits",    "grant",
                                                     "sink",  "url",    "weaker",    "verified"};
    return std::ranges::count(kinds, kind()) != 0;
}

bool each_row(const Stored& run, const std::function<void(const StoredRow&)>& visit) {
    const audit::Database database = open_lent_database(run, Access::read);
    if (!database) return false;
    // Whoever could tamper with the rows could also plant a view or a trigger.
    sqlite3_db_config(database.get(), SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(database.get(), SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_db_config(database.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    const audit::Statement version = audit::prepare(database, "PRAGMA user_version");
    if (!version || sqlite3_step(version.get()) != SQLITE_ROW) return false;
    if (const int found = sqlite3_column_int(version.get(), 0); found > audit::format_version) {
        reject("audit.db has format {}, newer than this Cordon knows; upgrade Cordon", found);
    }
    const std::string sql =
        fmt::format("SELECT {},hash FROM audit ORDER BY seq", fmt::join(audit::columns, ","));
    const audit::Statement rows = audit::prepare(database, sql.c_str());
    if (!rows) return false;
    int status = 0;
    while ((status = sqlite3_step(rows.get())) == SQLITE_ROW) {
        StoredRow row;
        int column = 0;
        for (json::Value& cell : row.cells) cell = read_cell(rows.get(), column++);
        row.hash = read_cell(rows.get(), column).string();
        visit(row);
    }
    return status == SQLITE_DONE;
}

std::string obstacle(const Stored& run) {
    for (const StoredFile* file : {&run.database, &run.wal}) {
        if (file->unreadable()) return file->why_unreadable();
    }
    return {};
}

bool admitted_nothing(const json::Value& report) {
    return report["run"].is_string() && !report["built"].is_true();
}

bool may_have_no_row(const Stored& run, bool live) {
    if (!run.report.fd || !obstacle(run).empty()) return false;
    if (run.report.size() == 0) return live;  // Otherwise somebody may have erased the run.
    const json::Value report = run.report.json();
    // Asked after the reading, since a report that has grown can tell of rows that came later.
    if (run.report.has_grown()) return true;
    return admitted_nothing(report) && report["audit_rows"].integer().value_or(0) == 0;
}

bool lacks_wal(const Stored& run) {
    constexpr int read_version_offset = 19;  // In SQLite's file header; 2 means a write-ahead log.
    return run.wal.size() == 0 && run.database.read(read_version_offset, 1) == "\2";
}

int fold(const Stored& run, const Query& /*query*/) {
    if (const std::string why = obstacle(run); !why.empty()) reject("cannot write {}", why);
    const audit::Database database = open_lent_database(run, Access::write);
    // A guard outlives its inspector for a moment, and SQLite does not wait for this lock by itself.
    constexpr int pause_ms = 20;
    for (int waited = 0; database && waited < lock_patience_ms; waited += sqlite3_sleep(pause_ms)) {
        if (audit::fold(database)) return 0;
        if (sqlite3_errcode(database.get()) != SQLITE_BUSY) break;
    }
    reject("cannot fold the write-ahead log into audit.db: {}", sqlite3_errmsg(database.get()));
}

}  // namespace cordon::reader
