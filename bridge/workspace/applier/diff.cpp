// cordon diff
#include <cstdio>
#include <memory>

#include "bridge/workspace/applier/session.hpp"
#include "bridge/workspace/merge.hpp"
#include "common/text/printable.hpp"

namespace cordon::workspace {
namespace {

// On a terminal, nothing in it can move the cursor, hide text or reorder it.
void print(const Arguments& arguments, Fd file) {
    check(::lseek(file.get(), 0, SEEK_SET) == 0, "the patch");
    const std::unique_ptr<FILE, int (*)(FILE*)> text(::fdopen(file.release(), "r"), std::fclose);
    const bool terminal = arguments.has("terminal");
    const bool colour = arguments.has("colour");
    std::string shown;
    char* line = nullptr;
    std::size_t room = 0;
    bool written = true;
    for (ssize_t size = 0; written && (size = ::getline(&line, &room, text.get())) > 0;) {
        const std::string_view bytes(line, size);
        const bool marked = colour && (bytes[0] == '+' || bytes[0] == '-');
        if (marked) shown += bytes[0] == '+' ? "\x1b[32m" : "\x1b[31m";
        shown += terminal ? visible(bytes) : bytes;
        if (marked) shown.insert(shown.size() - (shown.ends_with('\n') ? 1 : 0), "\x1b[0m");
        if (shown.size() >= max_piece) written = write_all(STDOUT_FILENO, std::exchange(shown, ""));
    }
    std::free(line);
    // A reader such as `head` leaves on purpose.
    check((written && write_all(STDOUT_FILENO, shown)) || errno == EPIPE, "stdout");
}

void print_output(const Session& session, const Git& git, const Words& command, std::string_view input = {}) {
    Fd output = create_file(open_folder(session.places.scratch).get(), "output");
    git.start(command, memory_file(input).get(), output.get()).finish();
    print(session.arguments, std::move(output));
}

void show_patch(const Session& session) {
    const std::string stored = read_patch(STDIN_FILENO);
    std::string_view patch = stored;
    for (; patch.starts_with("# "); patch.remove_prefix(std::min(patch.size(), first_line(patch).size() + 1)))
        warn(first_line(patch).substr(2));
    if (!session.arguments.has("stat")) return print(session.arguments, memory_file(patch));
    print_output(session, session.blobs.git(), {"apply", "--allow-empty", "--stat"}, patch);
}

}  // namespace

int show_diff(Session& session) {
    const Arguments& arguments = session.arguments;
    if (!session.has_work()) {
        if (arguments.has("path")) throw Trouble{"run " + session.run + " has one whole patch; name no PATH"};
        show_patch(session);
        return 0;
    }
    const std::string form = arguments.has("stat") ? "--stat" : "--patch";
    const std::vector<Commits> all = arguments.has("path") ? std::vector<Commits>() : session.read_commits();
    if (arguments.has("commits")) {
        for (const Commits& commits : all)
            print_output(session, commits.git(), {"log", "--stdin", "--reverse", "-m", form},
                         commits.range());
        return 0;
    }

    const Paths paths = session.chosen({});
    Versions before, after;
    for (const auto& [path, change] : session.work().compare(session.blobs, paths)) {
        before[path] = change.before;
        after[path] = change.after;
    }
    // `git apply` reads a patch's paths from the top of the repository, wherever it is run.
    const std::string prefix = session.baseline.to_repository(session.baseline.repositories[0], "");
    Words command{"diff-tree", "-r", "--no-renames", "--src-prefix=a/" + prefix, "--dst-prefix=b/" + prefix,
                  form};
    if (!arguments.has("stat")) command.emplace_back("--binary");
    command.insert(command.end(), {session.blobs.tree_of(before), session.blobs.tree_of(after)});
    print_output(session, session.blobs.git(), command);

    for (const Commits& commits : all) {
        std::string names;
        for (const Tip& tip : commits.tips) names += (names.empty() ? "" : ", ") + tip.name;
        warn(counted(commits.count, "commit") + " on " + names + "; `cordon diff " + session.run +
             " --commits` shows them");
    }
    session.tell_what_stays();
    return 0;
}

}  // namespace cordon::workspace
