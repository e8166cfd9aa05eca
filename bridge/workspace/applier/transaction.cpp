#include "bridge/workspace/applier/transaction.hpp"

#include <fcntl.h>

#include "bridge/workspace/applier/branches.hpp"
#include "bridge/workspace/applier/writer.hpp"

namespace cordon::workspace {
namespace {

// It tells the apply of another run that the project is half changed.
void place_marker(const Session& session) {
    const int host = session.host.get();
    const Fd marker = open_beneath(host, marker_name, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (!marker && errno == EACCES) return;  // Then the top folder takes no file of the agent's either.
    check(marker && write_all(marker.get(), session.run + '\n') && ::fsync(marker.get()) == 0, marker_name);
}

void refuse_if_marked(const Session& session) {
    if (!stat_beneath(session.host.get(), marker_name)) return;
    const std::string run =
        first_line(read_file(session.host.get(), std::string(marker_name), 64).value_or(""));
    if (run == session.run) return remove_tree(session.host.get(), marker_name);
    throw Trouble{"an earlier apply to " + session.project + " was cut short; run `cordon apply " +
                  (run.empty() ? "RUN" : run) + "` again, or remove " + std::string(marker_name)};
}

void remove_marker(const Session& session) {
    if (first_line(read_file(session.host.get(), std::string(marker_name), 64).value_or("")) == session.run)
        remove_tree(session.host.get(), marker_name);
}

}  // namespace

void carry_out(Session& session, Step step, const std::map<std::string, std::string>& identities) {
    const int host = session.host.get();
    refuse_if_marked(session);
    for (const auto& [path, change] : step.files) {
        const auto about = change.after.exists() ? std::nullopt : stat_beneath(host, path);
        if (about && S_ISREG(about->st_mode)) step.permissions[path] = about->st_mode & 0777;
    }
    session.history.begin(step, session.blobs);
    try {
        if (!step.files.empty()) place_marker(session);
        write_files(host, step, identities, session.blobs);
        move_refs(session, step.refs);
    } catch (const Trouble& trouble) {
        warn(trouble.message);
        roll_back(session);
        throw Trouble{"nothing in " + session.project + " was changed"};
    }
    session.history.finish();
    remove_marker(session);
}

void roll_back(Session& session) {
    const int host = session.host.get();
    const Step& pending = session.history.pending.value();
    tidy_up(host, pending.files);
    Paths paths;
    std::map<std::string, std::string> identities;
    for (const auto& [path, change] : pending.files) {
        paths.insert(path);
        identities[path] = identity_on_host(host, path);
    }
    Step back{.permissions = pending.permissions};
    for (const auto& [path, version] : session.blobs.take(host, "", paths)) {
        const Change& change = pending.files.at(path);
        if (version == change.after) back.files[path] = {change.after, change.before};
    }
    write_files(host, back, identities, session.blobs);
    take_back_refs(session, pending.refs);
    session.history.abandon();
    remove_marker(session);
}

}  // namespace cordon::workspace
