// cordon-bridge restore: puts an earlier run's HOME into a new run's.
// Holds:          that stored HOME, and the new one, as the owner of the first.
// If compromised: can change the new HOME, which is the agent's anyway.
#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <ranges>

#include "bridge/workspace/journal.hpp"
#include "bridge/workspace/role.hpp"
#include "common/files/patterns.hpp"

namespace cordon::workspace {

int restore_home(const Arguments& arguments) {
    const std::string scratch = arguments.one("scratch");
    become_owner(arguments);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    Reach().read(arguments.one("earlier")).write(scratch).write(restorer_slot::home).enforce();
    install_filter();

    const int home = restorer_slot::home;
    const std::vector<std::string> only = arguments.all("only");
    const Patterns carried(only);
    try {
        const std::string unpacked = join_path(scratch, "earlier-home");
        const Layer layer = arguments.has("archive")
                                ? open_home_archive(STDIN_FILENO, unpacked)
                                : open_layer(arguments.one("earlier"), Part::home, unpacked);
        for (const auto& [name, item] : layer.items) {
            const std::string path = path_below(name, store::home);
            if (!only.empty()) {
                if (!item.has_content() || !carried.covers(path, false)) continue;
                if (!open_beneath(home, parent_of(path), O_PATH | O_DIRECTORY) && errno == ENOENT)
                    make_folders(home, parent_of(path), 0700);
            }
            // What is there already is one of the sandbox's mount points, or a folder above one.
            if (path.empty() || stat_beneath(home, path) ||
                !open_beneath(home, parent_of(path), O_PATH | O_DIRECTORY))
                continue;
            if (item.is_folder()) make_folders(home, path, 0700);
            if (item.has_content()) std::ignore = copy_file(layer.root.get(), name, home, path);
        }
        // Last and from the inside out, since a folder may be read-only.
        for (const auto& [name, item] : std::views::reverse(layer.items)) {
            if (!item.is_folder() || name == store::home || !only.empty()) continue;
            if (const Fd folder = open_beneath(home, path_below(name, store::home), O_RDONLY | O_DIRECTORY))
                set_mode_and_time(folder.get(), item.permissions, item.modified);
        }
        remove_tree(open_folder(scratch).get(), "earlier-home");
    } catch (const Trouble& trouble) {
        return static_cast<int>(trouble.outcome);  // Its message may name one of the agent's files.
    }
    return 0;
}

}  // namespace cordon::workspace
