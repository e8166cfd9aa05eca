#include "bridge/workspace/history.hpp"

#include <fcntl.h>

#include <ranges>

namespace cordon::workspace {
namespace {

constexpr const char* step_kind = "cordon-applied";
constexpr const char* pending_name = "pending";

Step read_step(int folder, const std::string& name) {
    Step step;
    for (const Record& row : read_records(folder, name, step_kind)) {
        if (row[0] == "file") {
            step.files[row.at(1)] = {Version::from(row.at(2), row.at(3)),
                                     Version::from(row.at(4), row.at(5))};
        } else if (row[0] == "permissions") {
            step.permissions[row.at(1)] = to_number<mode_t>(row.at(2));
        } else if (row[0] == "taken") {
            step.taken[row.at(1)] = Version::from(row.at(2), row.at(3));
        } else if (row[0] == "ref") {
            step.refs.push_back({to_number<std::size_t>(row.at(1)), row.at(2), row.at(3), row.at(4),
                                 row.at(5) == "1", row.at(6)});
        } else if (row[0] == "undoes") {
            step.undoes = true;
        }
    }
    return step;
}

std::string text_of(const Step& step) {
    std::string text = start_records(step_kind);
    for (const auto& [path, change] : step.files) {
        const auto& [before, after] = change;
        append_record(text, {"file", path, before.mode_digits(), before.id, after.mode_digits(), after.id});
    }
    for (const auto& [path, mode] : step.permissions)
        append_record(text, {"permissions", path, std::to_string(mode)});
    for (const auto& [path, version] : step.taken)
        append_record(text, {"taken", path, version.mode_digits(), version.id});
    for (const RefMove& move : step.refs) {
        append_record(text, {"ref", std::to_string(move.repository), move.name, move.from, move.to,
                             move.checked_out ? "1" : "0", move.agents_head});
    }
    if (step.undoes) append_record(text, {"undoes"});
    return text;
}

void rename_for_good(const std::string& folder, const std::string& from, const std::string& to) {
    const Fd handle = make_folders(open_folder(folder).get(), "");
    check(::renameat(handle.get(), from.c_str(), handle.get(), to.c_str()) == 0 && ::fsync(handle.get()) == 0,
          "the record of this apply");
}

}  // namespace

History::History(const std::string& store) : folder_(join_path(store, store::applied)) {
    const Fd folder(::open(folder_.c_str(), O_PATH | O_CLOEXEC));
    if (!folder) return;
    for (; stat_beneath(folder.get(), std::to_string(count_)); ++count_) {
        Step step = read_step(folder.get(), std::to_string(count_));
        if (!step.undoes) {
            steps.push_back(std::move(step));
        } else if (!steps.empty()) {
            steps.pop_back();
        }
    }
    if (stat_beneath(folder.get(), pending_name)) pending = read_step(folder.get(), pending_name);
}

Versions History::taken() const {
    Versions latest;
    for (const Step& step : steps) {
        for (const auto& [path, version] : step.taken) latest[path] = version;
    }
    return latest;
}

const RefMove* History::last_move(std::size_t repository, const std::string& name) const {
    for (const Step& step : std::views::reverse(steps)) {
        for (const RefMove& move : step.refs) {
            if (move.repository == repository && move.name == name) return &move;
        }
    }
    return nullptr;
}

void History::begin(const Step& step, const Blobs& blobs) {
    const Fd folder = make_folder(folder_);
    const Fd packs = make_folders(folder.get(), "objects/pack");
    std::string ids;
    const auto keep = [&ids](const Version& version) { ids += version.exists() ? version.id + '\n' : ""; };
    for (const auto& [path, change] : step.files) {
        keep(change.before);
        keep(change.after);
    }
    for (const auto& [path, version] : step.taken) keep(version);
    // The operator's own versions are in this pack, and soon nowhere else.
    if (!ids.empty()) {
        blobs.git().run(
            {"-c", "core.fsync=all", "pack-objects", "--quiet", "--window=0", objects() + "/pack/pack"}, ids);
        check(::fsync(packs.get()) == 0, "the record of this apply");
    }
    const Fd file = create_file(folder.get(), "next");
    check(write_all(file.get(), text_of(step)) && ::fsync(file.get()) == 0, "the record of this apply");
    rename_for_good(folder_, "next", pending_name);
    pending = step;
}

void History::finish() {
    rename_for_good(folder_, pending_name, std::to_string(count_++));
    pending.reset();
}

void History::abandon() {
    rename_for_good(folder_, pending_name, "abandoned");
    pending.reset();
}

Changes unapplied(const Work& work, const Versions& taken, const Blobs& blobs, const Paths& paths) {
    Changes changes = work.compare(blobs, paths);
    for (const auto& [path, version] : taken) {
        if (changes.contains(path)) changes[path].before = version;
    }
    std::erase_if(changes, [](const auto& each) { return each.second.before == each.second.after; });
    return changes;
}

}  // namespace cordon::workspace
