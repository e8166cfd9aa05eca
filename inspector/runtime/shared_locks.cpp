#include "inspector/runtime/shared_locks.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

Fd lock_for_reading(Fd file, std::string_view name) {
    must(file.get(), fmt::format("open {}", name));
    const struct flock whole{.l_type = F_RDLCK, .l_whence = SEEK_SET};
    // A program that logs to /dev/null may hold it for a moment.
    for (int attempt = 0; attempt < 100; ++attempt) {
        if (::fcntl(file.get(), F_OFD_SETLK, &whole) == 0 && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0)
            return file;
        ::poll(nullptr, 0, 10);
    }
    refuse("cannot lock {} for reading: {}; end the program that has locked it, which `lslocks` names", name,
           last_error());
}

}  // namespace

SharedLocks::SharedLocks(bool with_devices) {
    if (MUTATED(shared_inodes)) return;
    held_.push_back(lock_for_reading(Fd(::eventfd(0, EFD_CLOEXEC)), "the kernel's anonymous inode"));
    std::vector<const char*> paths{"/proc/self/ns/user", "/proc/self/ns/time"};
    if (with_devices)
        paths.insert(paths.end(), {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"});
    for (const char* path : paths) {
        Fd file(::open(path, O_RDONLY | O_CLOEXEC));
        if (file || errno != ENOENT) held_.push_back(lock_for_reading(std::move(file), path));
    }
}

}  // namespace cordon::inspector
