// Runs inside the finished sandbox, under its filter, with an empty environment. bubblewrap's own
// --block-fd waits before the filter is installed, and takes EOF for permission; this does neither.
#include "inspector/runtime/bubblewrap/gate.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "common/protocol/control.hpp"
#include "common/sys/landlock.hpp"
#include "inspector/runtime/bubblewrap/fitness.hpp"
#include "inspector/runtime/bubblewrap/mover.hpp"
#include "inspector/runtime/syscalls.hpp"

namespace cordon::gate {
namespace {

bool report(Problem problem, int index, const Text& detail) {
    const Report message{problem, errno, index, detail};
    return ::write(channel, &message, sizeof message) == sizeof message;
}

[[noreturn]] void fail(Problem problem, int index = 0, const Text& detail = {}) {
    report(problem, index, detail);
    ::_exit(126);
}

// A read-only mount still lets a FIFO be opened for writing, and /usr is the host's. Landlock does not.
bool allow_writing(const Landlock& writing, const char* place) {
    const Fd handle(::open(place, O_PATH));
    return writing.grant(handle.get(), LANDLOCK_ACCESS_FS_WRITE_FILE | Landlock::refer) ||
           writing.grant(handle.get(), LANDLOCK_ACCESS_FS_WRITE_FILE);
}

// A second ruleset, which adds to the first. Debian 12's headers know neither of its fields.
bool keep_sockets_inside(bool named) {
    constexpr std::uint64_t resolve_unix = 1U << 16, scope_abstract = 1;
    if (named) {
        // Any ruleset about files forbids moves between folders, unless it grants them.
        const Landlock sockets(resolve_unix | Landlock::refer);
        const Fd root(::open("/", O_PATH));
        return sockets.grant(root.get(), Landlock::refer) && sockets.enforce();
    }
    const struct {
        std::uint64_t files, network, scoped;
    } handled{.scoped = scope_abstract};
    const Fd ruleset(static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
    return ruleset && ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
}

// The host's /dev/null is an inode that other sandboxes have too.
bool place_stderr() {
    struct stat given{};
    struct stat null{};
    if (::fstat(real_stderr, &given) != 0 || ::stat("/dev/null", &null) != 0) return false;
    const Fd own(S_ISCHR(given.st_mode) && given.st_rdev == null.st_rdev ? ::open("/dev/null", O_RDWR)
                                                                         : ::dup(real_stderr));
    return own.get() >= 0 && ::dup2(own.get(), 2) == 2 && ::close(real_stderr) == 0;
}

// The first terminal that a session's leader opens becomes its controlling one.
bool take_terminal(const char* name) {
    const Fd own(::setsid() < 0 ? -1 : ::open(name, O_RDWR));
    if (own.get() < 0) return false;
    return ::dup2(own.get(), 0) == 0 && ::dup2(own.get(), 1) == 1 && ::dup2(own.get(), 2) == 2;
}

struct Start {
    const char* file = "";
    const char* terminal = nullptr;
    char **argv, **envp;
    Text unreadable{};
    const char* mover = nullptr;
};

Start follow_orders(char* next, std::size_t size) {
    const char* end = next + size;
    const auto count = static_cast<std::size_t>(std::count<const char*>(next, end, '\0')) + 1;
    Start start{.argv = static_cast<char**>(std::calloc(count, sizeof(char*))),
                .envp = static_cast<char**>(std::calloc(count, sizeof(char*)))};
    if (start.argv == nullptr || start.envp == nullptr) fail(Problem::setup);
    const Landlock writing(LANDLOCK_ACCESS_FS_WRITE_FILE | Landlock::refer);
    const char* search = "";
    bool look_closely = false;
    for (int arguments = 0, variables = 0, paths = 0; next < end; next += std::strlen(next) + 1) {
        char* text = next + 1;
        if (*next == program) start.file = text;
        if (*next == terminal) start.terminal = text;
        if (*next == mover) start.mover = text;
        if (*next == argument) start.argv[arguments++] = text;
        if (*next == variable) start.envp[variables++] = text;
        if (*next == variable && std::strncmp(text, "PATH=", 5) == 0) search = text + 5;
        if (*next == workdir && ::chdir(text) != 0) fail(Problem::workdir);
        if (*next == readable && ::access(text, R_OK) != 0) fail(Problem::access, paths);
        if (*next == writable && ::access(text, W_OK) != 0) fail(Problem::access, paths);
        if (*next == thorough) look_closely = true;
        if (*next == readable || *next == writable) {
            ++paths;
            if (look_closely) find_unreadable(text, start.unreadable);
        }
        if ((*next == writable || *next == scratch) && !allow_writing(writing, text)) fail(Problem::setup);
        if (*next == own_named_sockets && !keep_sockets_inside(true)) fail(Problem::setup);
        if (*next == own_abstract_sockets && !keep_sockets_inside(false)) fail(Problem::setup);
        if (*next == process_limit) {
            // Set here, it counts this user namespace's processes alone.
            rlimit limit{};
            ::getrlimit(RLIMIT_NPROC, &limit);
            limit.rlim_cur = limit.rlim_max =
                std::min<rlim_t>(limit.rlim_max, std::strtoull(text, nullptr, 10));
            if (::setrlimit(RLIMIT_NPROC, &limit) != 0) fail(Problem::setup);
        }
    }
    if (!writing.enforce()) fail(Problem::setup);
    const char* found = find_program(start.file, search);
    if (found == nullptr) fail(Problem::program);
    start.file = ::strdup(found);
    if (start.file == nullptr) fail(Problem::setup);
    Text lacking{};
    const Problem problem = judge_program(start.file, search, start.envp, look_closely, lacking);
    if (problem != Problem::none) fail(problem, 0, lacking);
    return start;
}

}  // namespace
}  // namespace cordon::gate

int main() {
    using namespace cordon::gate;
    if (::syscall(cordon::inspector::signature.call) != -1 || errno != cordon::inspector::signature_error)
        fail(Problem::filter);
    const auto size = static_cast<std::size_t>(::lseek(orders, 0, SEEK_END));
    void* text = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, orders, 0);
    if (text == MAP_FAILED) fail(Problem::setup);
    const Start start = follow_orders(static_cast<char*>(text), size);
    if (!place_stderr() || ::close(orders) != 0) fail(Problem::setup);
    if (!report(Problem::none, 0, start.unreadable)) return 126;

    std::uint8_t word = 0;
    if (::read(channel, &word, 1) != 1 || word != cordon::signal_byte::admit || ::close(channel) != 0)
        return 126;
    // First, so that the agent's process group has the pid that the inspector knows, for Ctrl-Z.
    if (start.terminal != nullptr && !take_terminal(start.terminal)) return 126;
    if (start.mover != nullptr) stay_behind_as_mover(start.mover);
    ::execve(start.file, start.argv, start.envp);
    std::perror("cordon: the program is there, but it or its interpreter cannot start");
    return 127;
}
