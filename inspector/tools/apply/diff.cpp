// cordon diff. It confines itself before it reads the patch.
#include "common/files/patch.hpp"
#include "common/protocol/collection.hpp"
#include "common/sys/confine.hpp"
#include "inspector/admit/stored.hpp"
#include "inspector/commands/commands.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/apply/changes.hpp"

namespace cordon::inspector {
namespace {

void confine_diff(const Fd& stored) {
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(allow(SCMP_SYS(read)).on(stored.get()));
    filter.add(allow(SCMP_SYS(write)).on(STDOUT_FILENO));
    filter.add(allow(SCMP_SYS(write)).on(STDERR_FILENO));
    if (!drop_privileges(uids::reader, Keep::nothing) || !confine(filter))
        refuse("`cordon diff` cannot confine itself: {}", last_error());
}

void print_patch(std::string_view bytes) {
    // A reader such as `head` leaves on purpose.
    if (!write_all(STDOUT_FILENO, bytes) && errno != EPIPE)
        throw Failure{Ending::output_failed, fmt::format("cannot write to stdout: {}", last_error())};
}

// Nothing in it can move the cursor, hide text or reorder it.
std::string for_a_terminal(std::string_view text, bool colour) {
    std::string shown;
    while (!text.empty()) {
        std::string_view line = patch::take_line(text);
        if (line.ends_with('\n')) line.remove_suffix(1);
        const bool marked = line.starts_with('+') || line.starts_with('-');
        shown += paint(visible(line), line.starts_with('+') ? Colour::green : Colour::red, colour && marked);
        shown += '\n';
    }
    return shown;
}

int show_patch(const Fd& stored, const std::string& id, bool terminal, bool colour) {
    const std::string file = read_all(stored.get(), collection::max_stored).value_or("");
    auto text = collection::stored_content(collection::changes_kind, file);
    if (!text) {
        complain(fmt::format("the stored changes of run {} are damaged, or from a newer Cordon", id));
        return 1;
    }
    std::vector<std::string_view> notes;
    while (text->starts_with(patch::note_prefix)) notes.push_back(patch::take_line(*text));
    print_patch(terminal ? for_a_terminal(*text, colour) : *text);
    for (std::string_view note : notes) {
        note.remove_prefix(patch::note_prefix.size());
        complain(visible(note.substr(0, note.find('\n'))));
    }
    return 0;
}

}  // namespace

int diff_command(const Options& options) {
    const fs::path run = find_project_run(state_folder(options.state), options.run);
    const Fd stored = open_changes(run, report_with_workspace(run));
    if (!stored) return 0;
    const bool terminal = ::isatty(STDOUT_FILENO) == 1;
    const bool colour = wants_colour(STDOUT_FILENO);
    confine_diff(stored);
    // Exit handlers, such as a sanitizer's, need more than the filter allows.
    ::_exit(show_patch(stored, run.filename(), terminal, colour));
}

}  // namespace cordon::inspector
