#include "bridge/applier/apply.hpp"

#include <cstring>
#include <set>
#include <utility>

#include "bridge/applier/transaction.hpp"
#include "bridge/git/hunks.hpp"
#include "bridge/git/objects.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::applier {
namespace {

using collection::Applied;
using patch::Mode;

// All that happens to one path.
struct Step {
    patch::Version before;
    const patch::Change* change;  // The last for this path.
    std::optional<struct stat> found;
    bool done_already = false;

    [[nodiscard]] const std::string& path() const { return change->path; }
    [[nodiscard]] bool removes() const { return !done_already && found; }
    [[nodiscard]] bool places() const { return !done_already && change->after.mode != Mode::absent; }
};

std::vector<Step> steps_of(const std::vector<patch::Change>& changes) {
    std::vector<Step> steps;
    for (const patch::Change& change : changes) {
        if (!steps.empty() && steps.back().path() == change.path) {
            steps.back().change = &change;
        } else {
            steps.push_back({change.before, &change});
        }
    }
    return steps;
}

std::optional<std::string> new_content(const patch::Change& change, std::string_view old_content) {
    if (change.before.mode == Mode::absent) old_content = {};
    std::optional<std::string> content;
    switch (change.encoding) {
        case patch::Encoding::none: content = old_content; break;
        case patch::Encoding::hunks: content = git::apply_hunks(old_content, change.body); break;
        case patch::Encoding::binary:
            content = git::decode_literal(change.body, collection::max_file_size);
            break;
    }
    if (!content || git::blob_id(*content) != change.after.id) return std::nullopt;
    if (change.after.mode == Mode::link && (content->empty() || content->contains('\0'))) return std::nullopt;
    return content;
}

// A file keeps its permissions. Whoever may read an executable may run it.
mode_t kept_permissions(const Step& step) {
    const mode_t old = step.found->st_mode & 0777;
    if (step.before.mode == step.change->after.mode) return old;
    if (step.change->after.mode == Mode::file) return old & 0666;
    return old | S_IXUSR | (old & 0444) >> 2;
}

std::string_view conflict_between(const patch::Version& expected, const patch::Version& current) {
    if (current.mode == Mode::absent) return "was deleted or moved on the host";
    if (expected.mode != Mode::absent) return "has changed on the host";
    return "has changed on the host, if only in its times; move yours aside to get the agent's whole file";
}

class Application {
public:
    Application(int folder, std::vector<Step> steps, std::string name)
        : folder_(folder), steps_(std::move(steps)), transaction_(folder, std::move(name)) {}

    [[nodiscard]] Verdict run(const Protection& protection);

private:
    void object(Applied why, std::string_view path, std::string_view problem);
    void fail(std::string_view path) { object(Applied::failed, path, std::strerror(errno)); }
    [[nodiscard]] bool objected() const { return verdict_.outcome != Applied::all; }

    [[nodiscard]] bool is_beneath_a_deleted_file(std::string_view path) const;
    void prepare(std::size_t number);
    void stage(std::size_t number, std::string_view old_content);
    void exchange();

    int folder_;
    std::vector<Step> steps_;
    Transaction transaction_;
    std::set<std::string_view> deleted_;
    std::size_t content_ = 0;
    Verdict verdict_{Applied::all};
};

void Application::object(Applied why, std::string_view path, std::string_view problem) {
    if (!objected()) verdict_.outcome = why;
    verdict_.lines.push_back(std::string(path).append(": ").append(problem));
}

bool Application::is_beneath_a_deleted_file(std::string_view path) const {
    for (path = parent_of(path); !path.empty(); path = parent_of(path)) {
        if (deleted_.contains(path)) return true;
    }
    return false;
}

// Compares the host's file with the patch, and stages its successor. Nothing else is touched yet.
void Application::prepare(std::size_t number) {
    Step& step = steps_[number];
    const std::string& path = step.path();
    step.found = stat_beneath(folder_, path);
    if (!step.found && (errno == ELOOP || errno == ENOTDIR)) {
        if (step.places() && !is_beneath_a_deleted_file(path))
            return object(Applied::conflict, path, "a folder above it is now a link or a file");
    } else if (!step.found && errno != ENOENT) {
        return fail(path);
    }
    // A folder gives way to a file only if the deletions empty it.
    if (step.found && S_ISDIR(step.found->st_mode)) step.found.reset();

    std::optional<std::string> content;
    if (step.found) {
        const bool comparable = (S_ISREG(step.found->st_mode) || S_ISLNK(step.found->st_mode)) &&
                                std::cmp_less_equal(step.found->st_size, collection::max_file_size);
        if (!comparable) return object(Applied::conflict, path, "has changed on the host");
        content = read_beneath(folder_, path, *step.found);
        if (!content) return fail(path);
    }
    const patch::Version current = content ? git::version_of(*step.found, *content) : patch::Version{};
    step.done_already = current == step.change->after;
    if (step.done_already) return;
    if (current != step.before && !MUTATED(apply_conflicts))
        return object(Applied::conflict, path, conflict_between(step.before, current));
    if (step.places()) return stage(number, content ? *content : std::string_view());
    deleted_.insert(path);
}

void Application::stage(std::size_t number, std::string_view old_content) {
    const Step& step = steps_[number];
    const auto content =
        content_ <= collection::max_content ? new_content(*step.change, old_content) : std::nullopt;
    if (!content) return object(Applied::damaged, step.path(), "its change is damaged");
    content_ += content->size();

    const Mode mode = step.change->after.mode;
    bool staged = false;
    if (mode == Mode::link) {
        staged = transaction_.stage_link(number, *content);
    } else if (step.found && S_ISREG(step.found->st_mode)) {
        staged = transaction_.stage_file(number, *content, kept_permissions(step), true);
    } else {
        staged = transaction_.stage_file(number, *content, mode == Mode::executable ? 0777 : 0666, false);
    }
    if (!staged) fail(step.path());
}

// Removals come first, since a new file may need the name of an old folder, or the reverse.
void Application::exchange() {
    for (std::size_t number = 0; number < steps_.size(); ++number) {
        const Step& step = steps_[number];
        if (!step.removes()) continue;
        // An editor may have saved it while the others were staged.
        const auto now = stat_beneath(folder_, step.path());
        if (!now || now->st_ino != step.found->st_ino ||
            nanoseconds(now->st_mtim) != nanoseconds(step.found->st_mtim)) {
            return object(Applied::conflict, step.path(), "has changed on the host");
        }
        if (!transaction_.remove(number, step.path())) return fail(step.path());
    }
    for (std::size_t number = 0; number < steps_.size(); ++number) {
        const Step& step = steps_[number];
        if (!step.places() || transaction_.place(number, step.path())) continue;
        if (errno != EEXIST) return fail(step.path());
        return object(Applied::conflict, step.path(), "other files are in its way on the host");
    }
}

Verdict Application::run(const Protection& protection) {
    if (!transaction_.begin()) {
        if (errno != EEXIST) fail("the project's folder");
        if (!objected()) {
            object(Applied::failed, patch::staging_folder,
                   "`cordon apply` was killed at work on another run; apply that run again, or rescue the "
                   "old files in there and remove it");
        }
        return verdict_;
    }
    for (std::size_t number = 0; number < steps_.size(); ++number) {
        const Step& step = steps_[number];
        transaction_.recover(number, step.path(), step.places());
        prepare(number);
        if (!step.done_already && protection.forbids(step.path()) && !MUTATED(apply_protection))
            object(Applied::needs_allow, step.path(), "can run later or set up a run, so it needs --allow");
    }
    if (!objected()) exchange();
    if (!objected()) {
        transaction_.commit();
    } else if (!transaction_.roll_back()) {
        verdict_.outcome = Applied::half_done;
    }
    return verdict_;
}

}  // namespace

Verdict apply_patch(int folder, std::string_view text, const Protection& protection) {
    const auto changes = patch::parse(text);
    if (!changes) return {Applied::damaged};
    return Application(folder, steps_of(*changes), git::blob_id(text)).run(protection);
}

}  // namespace cordon::applier
