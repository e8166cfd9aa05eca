// The placer: gives a draft of --output or --report its final name, once the inspector says that it is whole.
// The inspector cannot do so itself, because it gives up the operator's rights before admission.
//
// Holds:          the operator's uid, the draft, the draft's folder, and one socket to the inspector, from
//                 which it reads a single byte. Under root it keeps CAP_DAC_OVERRIDE and CAP_FOWNER.
// If compromised: can rename and remove files in and below that folder. It cannot read the draft.
#include "inspector/supervise/output_file.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdio>

#include "common/sys/confine.hpp"
#include "common/sys/landlock.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/environment.hpp"

namespace cordon::inspector {
namespace {

namespace fs = std::filesystem;
using Fate = OutputFile::Fate;

namespace slot {
enum : int { link = 3, folder, draft, end };
}

constexpr std::array placer_rules{
    allow(SCMP_SYS(read)).on(slot::link),       allow(SCMP_SYS(write)).on(slot::link),
    allow(SCMP_SYS(lseek)).on(slot::draft),     allow(SCMP_SYS(fsync)),
    allow(SCMP_SYS(renameat)).on(slot::folder), allow(SCMP_SYS(renameat2)).on(slot::folder),
    allow(SCMP_SYS(unlinkat)).on(slot::folder),
};

// It keeps the operator's uid. Root also keeps the two capabilities that it needs in another user's folder.
bool confine_placer() {
    forget_environment();
    const std::unique_ptr<_cap_struct, int (*)(void*)> kept(
        cap_from_text(::geteuid() == 0 ? "cap_dac_override,cap_fowner=ep" : "="), cap_free);
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(placer_rules);
    const Landlock files(Landlock::everything);
    return kept && cap_set_proc(kept.get()) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 &&
           files.grant(slot::folder, LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_FILE) &&
           files.enforce() && filter.load();
}

Fate place(bool whole, const std::string& draft, const std::string& name) {
    if (whole && ::fsync(slot::draft) == 0 &&
        ::renameat(slot::folder, draft.c_str(), slot::folder, name.c_str()) == 0) {
        ::fsync(slot::folder);  // Some file systems cannot sync a folder, and the file is whole either way.
        return Fate::placed;
    }
    if (::lseek(slot::draft, 0, SEEK_END) != 0) return Fate::drafted;
    ::unlinkat(slot::folder, draft.c_str(), 0);
    return Fate::dropped;
}

[[noreturn]] void placer_main(const Slots& slots, const std::string& draft, const std::string& name) {
    slots.install();
    ::close_range(slot::end, ~0U, 0);
    ::prctl(PR_SET_NAME, "cordon-placer", 0, 0, 0);
    // A service manager signals every process. This one ends when the inspector does, and not before.
    for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGPIPE}) std::ignore = std::signal(signal, SIG_IGN);
    if (!confine_placer()) std::_Exit(1);
    send_byte(slot::link, signal_byte::ready);
    const bool whole = receive_byte(slot::link) == signal_byte::admit;
    send_byte(slot::link, std::to_underlying(place(whole, draft, name)));
    std::_Exit(0);
}

// Such as /dev/stdout or /dev/fd/3. Whoever holds that descriptor would not follow a rename.
bool names_a_descriptor(const std::string& path) {
    const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    const Fd found(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
    return !found && errno == ELOOP;
}

}  // namespace

fs::path final_path(fs::path path) {
    constexpr int most_links = 40;
    std::error_code unreadable;  // Whoever opens the file reports that.
    for (int links = 0; links < most_links && fs::is_symlink(path, unreadable); ++links)
        path = path.parent_path() / fs::read_symlink(path, unreadable);
    const fs::path real = fs::weakly_canonical(fs::absolute(path), unreadable);
    return unreadable ? path : real;
}

OutputFile::OutputFile(const std::string& path, std::string_view flag) {
    // Non-blocking, so that a FIFO without a reader is an error and not a hang.
    Fd earlier(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    struct statx about{};
    const bool usable =
        earlier ? ::statx(earlier.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &about) == 0 : errno == ENOENT;
    if (!usable)
        reject("{}: {}; name a writable file with {}", path,
               errno == ENXIO ? "nothing reads it" : last_error(), flag);
    if (earlier && (!S_ISREG(about.stx_mode) || names_a_descriptor(path))) {
        must(::fcntl(earlier.get(), F_SETFL, O_APPEND), "open a file for writing");
        file = std::move(earlier);
        return;
    }
    if ((about.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0)
        reject("{}: a mount point cannot be replaced; mount its folder instead, for {}", path, flag);

    const fs::path real = final_path(path);
    constexpr std::size_t longest_stem = 200;
    constexpr std::string_view suffix = ".partial";
    std::string draft =
        fmt::format("{}.XXXXXX{}",
                    (real.parent_path() / real.filename().string().substr(0, longest_stem)).string(), suffix);
    const Fd folder(::open(real.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder) file.reset(::mkostemps(draft.data(), suffix.size(), O_CLOEXEC | O_APPEND));
    if (!file) reject("{}: {}; name a writable file with {}, in a writable folder", path, last_error(), flag);
    draft_ = draft;
    try {
        // The group's rights go only to the group that had them.
        if (earlier) {
            const bool same_group = ::fchown(file.get(), about.stx_uid, about.stx_gid) == 0 ||
                                    ::fchown(file.get(), static_cast<uid_t>(-1), about.stx_gid) == 0;
            ::fchmod(file.get(), about.stx_mode & (same_group ? 0777 : 0707));
        }
        Pipe link = make_socket_pair();
        Slots slots;
        slots.lend(slot::link, link.read.get());
        slots.lend(slot::folder, folder.get());
        slots.lend(slot::draft, file.get());
        placer_.emplace(Command{.prepare = [&] { placer_main(slots, draft_.filename(), real.filename()); }});
        link.read.reset();
        link_ = std::move(link.write);
        if (receive_byte(link_.get()) != signal_byte::ready)
            refuse("the process that writes {} cannot confine itself; see `cordon check`", flag);
    } catch (const Failure&) {
        ::unlink(draft.c_str());
        throw;
    }
}

Fate OutputFile::finish(bool whole) {
    if (!placer_) return Fate::placed;
    if (!fate_) {
        send_byte(link_.get(), whole ? signal_byte::admit : 0);
        const int answer = receive_byte(link_.get());
        fate_ = answer < 0 ? Fate::drafted : static_cast<Fate>(answer);
    }
    return *fate_;
}

}  // namespace cordon::inspector
