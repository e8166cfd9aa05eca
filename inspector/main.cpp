// cordon-inspector, also called cordon: builds, verifies and admits a run, and then only waits and kills.
// Admission is the moment at which the guard is handed the input. commands/run.cpp has the order of steps.
//
// Holds:          before admission, all the rights of whoever started it. After it, pidfds, the report, the
//                 run's folder and the receipt's signing key. Under root it keeps CAP_KILL.
// If compromised: before admission, can do whatever the operator can. After it, can sign a false receipt,
//                 remove the run's files, and end the run or decline to. If it declines, the watcher still
//                 will, unless it kills the watcher, which cuts the agent off from every sink.
#include "inspector/keeper/main.hpp"

#include <fcntl.h>

#include <csignal>
#include <filesystem>

#include "common/text/failure.hpp"
#include "inspector/cli/cli.hpp"
#include "inspector/console.hpp"

int main(int argc, char** argv) {
    using namespace cordon;
    // A closed stream must not let a later file take its number. Writing to these stand-ins fails.
    for (int fd = 0; fd <= 2; ++fd) {
        if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDONLY) != fd) return 5;
    }
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    std::ignore = std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, no exit status would be kept.
    try {
        if (argc > 1 && argv[1] == std::string_view("keeper"))
            return inspector::keeper_main({argv + 2, argv + argc});
        return inspector::dispatch(argc, argv);
    } catch (const Failure& failure) {
        inspector::complain(failure.message.empty() ? info(failure.ending).advice : failure.message);
        return info(failure.ending).exit_code;
    } catch (const std::filesystem::filesystem_error& error) {
        inspector::complain(fmt::format("{}: {}", error.path1().string(), error.code().message()));
        return info(Ending::bad_configuration).exit_code;
    } catch (const std::exception& error) {
        inspector::complain(fmt::format("{}; {}", error.what(), info(Ending::internal_error).advice));
        return info(Ending::internal_error).exit_code;
    }
}
