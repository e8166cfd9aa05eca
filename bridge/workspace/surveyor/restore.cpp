// cordon-bridge restore: puts an earlier run's HOME, or the carried part of several, into a new run's.
// Holds:          each stored HOME, and the new one, as the owner of the first.
// If compromised: can change the new HOME, which is the agent's anyway, and the modes and times of the
//                 stored runs' files.
#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <map>
#include <ranges>

#include "bridge/workspace/journal.hpp"
#include "bridge/workspace/role.hpp"
#include "common/files/patterns.hpp"

namespace cordon::workspace {
namespace {

constexpr int home = restorer_slot::home;

// What is there already is one of the sandbox's mount points, or a folder above one.
bool is_vacant(const std::string& path) {
    return !path.empty() && !stat_beneath(home, path) &&
           open_beneath(home, parent_of(path), O_PATH | O_DIRECTORY);
}

void restore_whole(const Layer& layer) {
    for (const auto& [name, item] : layer.items) {
        const std::string path = path_below(name, store::home);
        if (!is_vacant(path)) continue;
        if (item.is_folder()) make_folders(home, path, 0700);
        if (item.has_content()) std::ignore = copy_file(layer.root.get(), name, home, path);
    }
    // Last and from the inside out, since a folder may be read-only.
    for (const auto& [name, item] : std::views::reverse(layer.items)) {
        if (!item.is_folder() || name == store::home) continue;
        if (const Fd folder = open_beneath(home, path_below(name, store::home), O_RDONLY | O_DIRECTORY))
            set_mode_and_time(folder.get(), item.permissions, item.modified);
    }
}

// SQLite's side files would damage another run's version of their database, so they go with their own.
std::string_view main_file_of(std::string_view name) {
    for (const std::string_view ending : {"-wal", "-shm", "-journal"}) {
        if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
    }
    return name;
}

// Each file comes from the run that changed it last.
void restore_carried(const std::vector<Layer>& layers, const Patterns& carried) {
    struct Newest {
        const Layer* layer;
        std::int64_t modified;
    };
    std::map<std::string_view, Newest> newest;
    for (const Layer& layer : layers) {
        for (const auto& [name, item] : layer.items) {
            if (!item.has_content()) continue;
            const Newest own{&layer, item.modified};
            Newest& known = newest.try_emplace(main_file_of(name), own).first->second;
            if (own.modified > known.modified) known = own;
        }
    }
    for (const Layer& layer : layers) {
        for (const auto& [name, item] : layer.items) {
            if (!item.has_content() || newest.at(main_file_of(name)).layer != &layer) continue;
            const std::string path = path_below(name, store::home);
            if (!carried.covers(path, false)) continue;
            if (!open_beneath(home, parent_of(path), O_PATH | O_DIRECTORY) && errno == ENOENT)
                make_folders(home, parent_of(path), 0700);
            if (is_vacant(path)) std::ignore = copy_file(layer.root.get(), name, home, path);
        }
    }
}

std::vector<std::string> stores_in(const Arguments& arguments) {
    std::vector<std::string> stores = arguments.all("earlier");
    for (int i = 0; arguments.has("overlapping" + std::to_string(i)); ++i)
        stores.push_back(arguments.one("overlapping" + std::to_string(i)));
    return stores;
}

}  // namespace

int restore_home(const Arguments& arguments) {
    const std::string scratch = join_path(arguments.one("scratch"), store::restoring);
    const std::vector<std::string> stores = stores_in(arguments);
    become_owner(arguments);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    Reach reach;
    for (const std::string& each : stores) reach.read(each);
    // Not the folder above, which may be the store, with the baseline that the applier trusts.
    reach.write(make_folders(open_folder(arguments.one("scratch")).get(), store::restoring).get());
    reach.write(home).enforce();
    install_filter();

    try {
        const std::string unpacked = join_path(scratch, "unpacked");
        make_folder(unpacked);
        std::vector<Layer> layers;
        if (arguments.has("archive"))
            layers.push_back(open_home_archive(STDIN_FILENO, join_path(unpacked, "archive")));
        for (const std::string& each : stores)
            layers.push_back(
                open_layer(each, Part::home, join_path(unpacked, std::to_string(layers.size()))));
        if (arguments.has("only")) {
            restore_carried(layers, Patterns(arguments.all("only")));
        } else {
            restore_whole(layers.at(0));
        }
        remove_tree(open_folder(scratch).get(), "unpacked");
    } catch (const Trouble& trouble) {
        return static_cast<int>(trouble.outcome);  // Its message may name one of the agent's files.
    }
    return 0;
}

}  // namespace cordon::workspace
