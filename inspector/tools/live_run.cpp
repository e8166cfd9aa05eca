#include "inspector/tools/live_run.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

Fd connect_to_guard(const fs::path& run) {
    const Fd folder(::open(run.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    Fd socket(must(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    const sockaddr_un address = control_address(folder.get());
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
    return socket;
}

pid_t lock_holder(const fs::path& run) {
    struct stat about{};
    if (::stat(run.c_str(), &about) != 0) return 0;
    const std::string device = fmt::format("{:02x}:{:02x}:", major(about.st_dev), minor(about.st_dev));
    const std::string inode = fmt::format(":{}", about.st_ino);
    const json::Value report = read_report(run);
    const std::string locks = kernel_text("/proc/locks");
    for (const std::string_view line : proc::split(locks, "\n")) {
        const auto words = proc::split(line, " ");  // 1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF
        if (words.size() < 6 || words[1] != "FLOCK" || words[3] != "WRITE" || !words[5].ends_with(inode))
            continue;
        // On btrfs the device here is not the one that stat gives, so the report must agree instead.
        if (words[5].starts_with(device) || words[4] == report["pid"].digits())
            return static_cast<pid_t>(proc::number(words[4]).value_or(0));
    }
    return 0;
}

}  // namespace cordon::inspector
