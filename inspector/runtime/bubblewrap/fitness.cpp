#include "inspector/runtime/bubblewrap/fitness.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "common/sys/fd.hpp"

namespace cordon::gate {
namespace {

using Path = std::array<char, PATH_MAX>;

constexpr int max_interpreters = 4;  // The kernel's own limit.
constexpr int max_files = 20'000;
constexpr unsigned loader_seconds = 10;

template <std::size_t size>
void copy_text(std::array<char, size>& to, const char* from) {
    const std::size_t length = ::strnlen(from, size - 1);
    std::memmove(to.data(), from, length);
    to[length] = '\0';
}

bool is_program(const char* file) {
    struct stat about{};
    return ::access(file, X_OK) == 0 && ::stat(file, &about) == 0 && S_ISREG(about.st_mode);
}

// False for a static program, or one for another word size.
bool read_loader(int file, Path& loader) {
    ElfW(Ehdr) header{};
    if (::pread(file, &header, sizeof header, 0) != sizeof header || header.e_phentsize != sizeof(ElfW(Phdr)))
        return false;
    for (std::size_t i = 0; i < header.e_phnum; ++i) {
        ElfW(Phdr) part{};
        const auto place = static_cast<off_t>(header.e_phoff + i * sizeof part);
        if (::pread(file, &part, sizeof part, place) != sizeof part) return false;
        if (part.p_type == PT_INTERP)
            return ::pread(file, loader.data(), loader.size() - 1, static_cast<off_t>(part.p_offset)) > 0;
    }
    return false;
}

// Gives the first line of the loader's complaint, if it has one.
bool has_libraries(const char* loader, const char* file, char** envp, Text& complaint) {
    Path real{};  // $ORIGIN is the folder of the file itself, not of a link to it.
    std::array<int, 2> ends{};
    if (::realpath(file, real.data()) == nullptr || ::pipe(ends.data()) != 0) return true;
    const Fd from_loader(ends[0]);
    Fd to_gate(ends[1]);
    const pid_t child = ::fork();
    if (child == 0) {
        const int null = ::open("/dev/null", O_RDWR);
        if (null >= 0 && ::dup2(null, 0) == 0 && ::dup2(null, 1) == 1 && ::dup2(to_gate.get(), 2) == 2) {
            ::close_range(3, ~0U, 0);
            ::alarm(loader_seconds);
            ::execle(loader, loader, "--list", real.data(), nullptr, envp);
        }
        ::_exit(0);
    }
    to_gate.reset();
    Text said{};
    const bool complained = ::read(from_loader.get(), said.data(), said.size() - 1) > 0;
    int status = 0;
    if (child < 0 || ::waitpid(child, &status, 0) < 0 || !complained) return true;
    if (status == 0 && std::strstr(said.data(), "not found") == nullptr) return true;
    said[std::strcspn(said.data(), "\n")] = '\0';
    complaint = said;
    return false;
}

// The interpreter that a "#!" line names, looking through `env NAME`. Null if it is missing.
const char* follow(char* line, const char* search, Text& name) {
    line[std::strcspn(line, "\n")] = '\0';
    char* rest = nullptr;
    const char* first = ::strtok_r(line, " \t", &rest);
    const char* second = ::strtok_r(nullptr, " \t", &rest);
    copy_text(name, first != nullptr ? first : "");
    if (first == nullptr || !is_program(name.data())) return nullptr;
    const bool through_env = std::string_view(first).ends_with("/env") && second != nullptr &&
                             second[0] != '-' && std::strchr(second, '=') == nullptr;
    if (!through_env) return first;
    copy_text(name, second);
    return find_program(second, search);
}

// nftw passes no context to its callback.
Text* unreadable = nullptr;
int files_left = max_files;

int note_if_unreadable(const char* path, const struct stat* about, int kind, FTW* /*depth*/) {
    const bool is_file = kind == FTW_F && S_ISREG(about->st_mode);
    if (kind == FTW_DNR || kind == FTW_NS || (is_file && ::access(path, R_OK) != 0)) {
        copy_text(*unreadable, path);
        return 1;
    }
    return --files_left > 0 ? 0 : 1;
}

}  // namespace

const char* find_program(const char* name, const char* search) {
    static Path found{};
    if (std::strchr(name, '/') != nullptr) return is_program(name) ? name : nullptr;
    for (const char* folder = search; *folder != '\0'; folder += *folder == ':' ? 1 : 0) {
        const int length = static_cast<int>(std::strcspn(folder, ":"));
        if (std::snprintf(found.data(), found.size(), "%.*s/%s", length, folder, name) > 0 &&
            is_program(found.data())) {
            return found.data();
        }
        folder += length;
    }
    return nullptr;
}

Problem judge_program(const char* file, const char* search, char** envp, bool thorough, Text& detail) {
    Path next{};
    copy_text(next, file);
    for (int depth = 0; depth <= max_interpreters; ++depth) {
        const Fd program(::open(next.data(), O_RDONLY));
        Text head{};
        // A program can be run without being readable.
        if (!program || ::read(program.get(), head.data(), head.size() - 1) < 0) break;
        const std::string_view start(head.data());
        if (start.starts_with("\xef\xbb\xbf#!")) return Problem::byte_order_mark;
        if (start.starts_with("#!")) {
            const char* interpreter = follow(&head[2], search, detail);
            if (interpreter == nullptr) return Problem::interpreter;
            copy_text(next, interpreter);
            continue;
        }
        Path loader{};
        if (!start.starts_with(ELFMAG) || !read_loader(program.get(), loader)) break;
        copy_text(detail, loader.data());
        if (!is_program(loader.data())) return Problem::interpreter;
        if (thorough && !has_libraries(loader.data(), next.data(), envp, detail)) return Problem::library;
        break;
    }
    return Problem::none;
}

void find_unreadable(const char* folder, Text& found) {
    if (found[0] != '\0' || files_left <= 0) return;
    unreadable = &found;
    ::nftw(folder, note_if_unreadable, 32, FTW_PHYS);
}

}  // namespace cordon::gate
