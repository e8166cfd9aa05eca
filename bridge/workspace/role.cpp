#include "bridge/workspace/role.hpp"

#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include <csignal>

#include "bridge/workspace/files.hpp"
#include "common/sys/confine.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/printable.hpp"

namespace cordon::workspace {
namespace {

// Landlock holds those that take a path to the role's Reach.
constexpr std::string_view allowed_calls =
    "access arch_prctl chdir clock_getres clock_nanosleep close_range copy_file_range dup dup2 dup3 "
    "epoll_create1 epoll_ctl epoll_pwait eventfd2 execve exit faccessat faccessat2 fadvise64 fchdir "
    "fdatasync fgetxattr flistxattr flock fork fstat fstatfs fsync ftruncate getcwd getdents64 "
    "getegid geteuid getgid getpid getppid getrandom getrlimit gettid gettimeofday getuid landlock_add_rule "
    "landlock_create_ruleset landlock_restrict_self link linkat lseek lstat memfd_create mkdir mkdirat "
    "mknodat mmap mprotect nanosleep newfstatat open openat openat2 pipe pipe2 poll ppoll pread64 pwrite64 "
    "read readlink readlinkat readv rename renameat renameat2 rmdir rseq rt_sigaction rt_sigprocmask "
    "rt_sigreturn sched_getaffinity sched_yield sendfile set_robust_list set_tid_address sigaltstack stat "
    "statfs statx symlink symlinkat sync_file_range syncfs time umask uname unlink unlinkat vfork wait4 "
    "waitid write writev";

constexpr std::uint64_t any_namespace =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

constexpr std::array role_rules{
    allow(SCMP_SYS(clone)).bits(0, any_namespace, 0),
    allow(SCMP_SYS(prctl)).arg(0, PR_SET_PDEATHSIG),
    allow(SCMP_SYS(prlimit64)).where({2, SCMP_CMP_EQ, 0, 0}),
    // Not F_SETOWN, F_SETSIG or F_SETLEASE: they send signals.
    allow(SCMP_SYS(fcntl)).where({1, SCMP_CMP_LE, F_SETFL, 0}),
    allow(SCMP_SYS(fcntl)).arg(1, F_DUPFD_CLOEXEC),
    answer(SCMP_SYS(ioctl), ENOTTY),
};

// These change only through a file that Landlock let us open. git dates an object anew when it finds that it
// has it already, and must believe that this worked.
constexpr std::array attribute_rules{
    allow(SCMP_SYS(fchmod)),
    allow(SCMP_SYS(fchown)),
    allow(SCMP_SYS(fsetxattr)),
    allow(SCMP_SYS(utimensat)).where({1, SCMP_CMP_EQ, 0, 0}),
    answer(SCMP_SYS(utimensat), 0).where({1, SCMP_CMP_NE, 0, 0}),
    answer(SCMP_SYS(utime), 0),
    answer(SCMP_SYS(chmod), 0),
    answer(SCMP_SYS(fchmodat), 0),
};

constexpr std::uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t running = reading | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr std::uint64_t writing = Landlock::everything & ~std::uint64_t{LANDLOCK_ACCESS_FS_EXECUTE};
constexpr std::uint64_t on_files = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
                                   LANDLOCK_ACCESS_FS_EXECUTE | Landlock::truncate;

}  // namespace

std::vector<std::string> Arguments::all(std::string_view key) const {
    std::vector<std::string> values;
    for (const std::string& word : words_) {
        if (word.starts_with(key) && word[key.size()] == '=') values.push_back(word.substr(key.size() + 1));
    }
    return values;
}

std::string Arguments::one(std::string_view key) const {
    const std::vector<std::string> values = all(key);
    return values.empty() ? "" : values.front();
}

void Reach::grant(int place, std::uint64_t rights) {
    if (!rules_.grant(place, rights)) std::ignore = rules_.grant(place, rights & on_files);
}

void Reach::grant(const std::string& path, std::uint64_t rights) {
    if (const Fd place{::open(path.c_str(), O_PATH | O_CLOEXEC)}) grant(place.get(), rights);
}

Reach& Reach::git(const std::string& program) {
    const std::string prefix(parent_of(parent_of(program)));
    for (const char* folder : {"/usr", "/bin", "/lib", "/lib64", "/nix/store"}) grant(folder, running);
    for (const char* folder : {"/bin", "/lib", "/libexec"}) grant(prefix + folder, running);
    grant(program, running);
    for (const char* file : {"/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/gitattributes"})
        grant(file, reading);
    grant("/dev/urandom", reading);
    grant("/dev/null", writing);
    return *this;
}

Reach& Reach::read(const std::string& path) {
    grant(path, reading);
    return *this;
}

Reach& Reach::write(const std::string& path) {
    grant(path, writing);
    return *this;
}

Reach& Reach::write(int folder) {
    grant(folder, writing);
    return *this;
}

void Reach::enforce() const {
    if (!MUTATED(workspace_landlock)) check(rules_.enforce(), "Landlock");
}

void become_owner(const Arguments& arguments) {
    if (::geteuid() == 0) {
        const auto gid = to_number<gid_t>(arguments.one("gid"));
        std::vector<gid_t> groups;
        for (const std::string& group : arguments.all("group")) groups.push_back(to_number<gid_t>(group));
        check(cap_setgroups(gid, groups.size(), groups.data()) == 0, "changing groups");
        check(cap_setuid(to_number<uid_t>(arguments.one("uid"))) == 0, "changing user");
    }
    const std::unique_ptr<_cap_struct, int (*)(void*)> none(cap_init(), cap_free);
    // With no-new-privileges, not even uid 0 gets a capability back by running a program.
    check(none && cap_set_proc(none.get()) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0,
          "dropping privileges");
}

void install_filter(Attributes attributes) {
    // The host's git may be of any age, and takes this answer for an older kernel.
    Filter filter(SCMP_ACT_ERRNO(ENOSYS));
    for (const Rule& rule : runtime_rules) {
        if (rule.call != SCMP_SYS(mmap)) filter.add(rule);
    }
    for (const std::string_view name : split_at(allowed_calls, ' '))
        filter.add(allow(seccomp_syscall_resolve_name(std::string(name).c_str())));
    filter.add(role_rules);
    if (attributes == Attributes::changeable) filter.add(attribute_rules);
    check(filter.load(), "seccomp");
}

int run_role(std::span<char* const> words) {
    const std::string_view role = words.empty() ? "" : words.front();
    const Arguments arguments(words);
    // A child that has gone is an error of the write.
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    try {
        if (role == "survey") return survey(arguments);
        if (role == "locks") return read_locks(arguments);
        if (role == "collect") return collect(arguments);
        if (role == "restore") return restore_home(arguments);
        return act_on_work(role, arguments);
    } catch (const Trouble& trouble) {
        write_all(STDERR_FILENO, "cordon: " + visible(trouble.message) + '\n');
        return static_cast<int>(trouble.outcome);
    } catch (const std::out_of_range&) {
        write_all(STDERR_FILENO, "cordon: the stored work is damaged, or from a newer Cordon\n");
        return static_cast<int>(Outcome::refused);
    }
}

}  // namespace cordon::workspace
