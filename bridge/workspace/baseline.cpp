#include "bridge/workspace/baseline.hpp"

#include <filesystem>

#include "bridge/workspace/files.hpp"

namespace cordon::workspace {
namespace {

constexpr const char* baseline_kind = "cordon-baseline";
constexpr const char* manifest_name = "manifest";

}  // namespace

Baseline Baseline::read(const std::string& folder) {
    Baseline read;
    for (const Record& row : read_records(open_folder(folder).get(), manifest_name, baseline_kind)) {
        const std::string& what = row[0];
        if (what == "project") {
            read.project = row.at(1);
            read.outside = row.at(2);
            read.started = to_number<std::int64_t>(row.at(3));
        } else if (what == "store") {
            read.stores.push_back({row.at(1), row.at(2)});
        } else if (what == "repository") {
            read.repositories.push_back({row.at(1), row.at(2), row.at(3), {}, row.at(4), row.at(5)});
        } else if (what == "borrows") {
            read.repositories.at(read.repositories.size() - 1)
                .stores.push_back(to_number<std::size_t>(row.at(1)));
        } else if (what == "ref") {
            read.repositories.at(read.repositories.size() - 1).refs[row.at(1)] = row.at(2);
        } else if (what == "exception") {
            read.exceptions[row.at(1)] = {static_cast<Exception::Kind>(to_number<int>(row.at(2))), row.at(3)};
        } else if (what == "obeyed") {
            read.obeyed.insert(row.at(1));
        } else if (what == "doubtful") {
            read.maybe_cut_short[row.at(1)] = to_number<std::int64_t>(row.at(2));
        } else if (what == "hidden") {
            read.hidden.insert(row.at(1));
        }
    }
    return read;
}

void Baseline::write(int folder) const {
    std::string text = start_records(baseline_kind);
    append_record(text, {"project", project, outside, std::to_string(started)});
    for (const Store& each : stores) append_record(text, {"store", each.source, each.shown_at});
    for (const Repository& each : repositories) {
        append_record(text,
                      {"repository", each.work_tree, each.git_dir, each.common_dir, each.formats, each.head});
        for (const std::size_t number : each.stores) append_record(text, {"borrows", std::to_string(number)});
        for (const auto& [name, id] : each.refs) append_record(text, {"ref", name, id});
    }
    for (const auto& [path, each] : exceptions)
        append_record(text,
                      {"exception", path, std::to_string(std::to_underlying(each.kind)), each.identity});
    for (const std::string& path : hidden) append_record(text, {"hidden", path});
    for (const std::string& path : obeyed) append_record(text, {"obeyed", path});
    for (const auto& [path, time] : maybe_cut_short)
        append_record(text, {"doubtful", path, std::to_string(time)});
    write_file(folder, manifest_name, text);
}

bool Baseline::hides(std::string_view path) const {
    for (; !hidden.empty() && !path.empty(); path = parent_of(path)) {
        if (hidden.contains(std::string(path))) return true;
    }
    return false;
}

std::size_t Baseline::repository_of(std::string_view path) const {
    std::size_t found = 0;
    for (std::size_t i = 1; i < repositories.size(); ++i) {
        const std::string& tree = repositories[i].work_tree;
        const bool deeper = tree.size() > repositories[found].work_tree.size();
        const std::string top = path_below(tree, project);
        if (deeper && lies_in(path, top) && path != top) found = i;
    }
    return found;
}

std::string Baseline::to_repository(const Repository& repository, std::string_view path) const {
    return path_below(project + '/' + std::string(path), repository.work_tree);
}

std::string Baseline::to_project(const Repository& repository, std::string_view path) const {
    if (repository.work_tree == project) return std::string(path);
    const std::string whole = repository.work_tree + '/' + std::string(path);
    if (lies_in(whole, project)) return path_below(whole, project);
    return std::filesystem::path(whole).lexically_relative(project);
}

std::string Baseline::in_layer(std::string_view git_folder) const {
    const bool inside = lies_in(git_folder, project);
    const std::string below = path_below(git_folder, inside ? project : outside);
    const std::string layer = inside ? store::project : store::repository;
    return below.empty() ? layer : join_path(layer, below);
}

std::string Places::index_folder(std::size_t repository) const {
    return baseline + "/git-" + std::to_string(repository);
}

Words Places::stores_of(const Baseline& all, const Repository& repository) const {
    Words folders;
    for (const std::size_t number : repository.stores)
        folders.push_back(view.empty() ? all.stores.at(number).source
                                       : view + all.stores.at(number).shown_at);
    return folders;
}

Git Places::at_baseline(const Baseline& all, std::size_t repository) const {
    const Repository& one = all.repositories.at(repository);
    return Git::in_own(git, index_folder(repository), view + one.work_tree).borrowing(stores_of(all, one));
}

std::string Places::fresh(std::string_view name) const {
    static std::size_t made = 0;
    return join_path(scratch, std::string(name) + '-' + std::to_string(made++));
}

}  // namespace cordon::workspace
