#include "bridge/workspace/git.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "bridge/workspace/files.hpp"

namespace cordon::workspace {
namespace {

// No command that we give needs a program that a repository names, and these keep git from looking for one.
const Words always{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0"};
const Words plain_environment{"LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1",
                              "GIT_TERMINAL_PROMPT=0", "GIT_FLUSH=0"};

std::vector<char*> pointers_to(const Words& words) {
    std::vector<char*> pointers;
    for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::string all_of(const Fd& file) {
    if (!file || ::lseek(file.get(), 0, SEEK_SET) != 0) return {};
    return read_all(file.get(), SIZE_MAX - 1).value_or("");
}

[[noreturn]] void become(const Words& command, const Words& environment, const std::string& folder,
                         const std::array<int, 3>& streams) {
    const bool ready = ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::dup2(streams[0], 0) == 0 &&
                       ::dup2(streams[1], 1) == 1 && ::dup2(streams[2], 2) == 2 &&
                       ::close_range(3, ~0U, 0) == 0 && ::chdir(folder.c_str()) == 0;
    if (ready) ::execve(command[0].c_str(), pointers_to(command).data(), pointers_to(environment).data());
    std::perror(ready ? command[0].c_str() : folder.c_str());
    ::_exit(127);
}

}  // namespace

Fd memory_file(std::string_view content) {
    Fd file(::memfd_create("cordon", MFD_CLOEXEC));
    check(file && write_all(file.get(), content) && ::lseek(file.get(), 0, SEEK_SET) == 0, "memory");
    return file;
}

Job::Job(const Words& command, const Words& environment, const std::string& folder, int input, int output)
    : output_(output < 0 ? memory_file() : Fd()) {
    const Fd nothing = input < 0 ? memory_file() : Fd();
    pid_ = ::fork();
    check(pid_ >= 0, "starting git");
    if (pid_ != 0) return;
    become(command, environment, folder,
           {nothing ? nothing.get() : input, output_ ? output_.get() : output, errors_.get()});
}

Job::~Job() {
    if (pid_ > 0) ::waitpid(pid_, nullptr, 0);
}

Job::Result Job::wait() {
    int status = 0;
    check(::waitpid(std::exchange(pid_, 0), &status, 0) > 0, "waiting for git");
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128, all_of(output_), all_of(errors_)};
}

std::string Job::finish() {
    Result result = wait();
    if (result.status == 0) return std::move(result.output);
    const std::size_t fatal = result.errors.find("fatal: ");
    const std::string cause = first_line(result.errors.substr(fatal == std::string::npos ? 0 : fatal));
    throw Trouble{"git: " + (cause.empty() ? "it was killed" : cause),
                  result.errors.contains("No space left") ? Outcome::no_room : Outcome::refused};
}

Git Git::as_operator(const std::string& program, const std::string& folder) {
    Git git;
    git.program_ = program;
    git.folder_ = folder;
    git.environment_ = plain_environment;
    // The inspector has left only those that say where the operator's settings are, and who the operator is.
    for (char** variable = environ; *variable != nullptr; ++variable)
        git.environment_.emplace_back(*variable);
    return git;
}

Git Git::in_own(const std::string& program, const std::string& git_dir, const std::string& work_tree) {
    Git git;
    git.program_ = program;
    git.folder_ = work_tree.empty() ? git_dir : work_tree;
    git.environment_ = plain_environment;
    git.environment_.insert(git.environment_.end(),
                            {"GIT_DIR=" + git_dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"});
    return work_tree.empty() ? git : git.with("GIT_WORK_TREE=" + work_tree);
}

Git Git::create(const std::string& program, const std::string& git_dir, std::string_view settings,
                const Words& borrowed) {
    const Fd folder = make_folder(git_dir);
    make_folders(folder.get(), "objects/pack");
    make_folders(folder.get(), "refs");
    write_file(folder.get(), "HEAD", "ref: refs/heads/none\n");
    write_file(folder.get(), "config", std::string(settings) + "[core]\nbare = true\n");
    return in_own(program, git_dir).borrowing(borrowed);
}

Git Git::with(std::string variable) const {
    Git git = *this;
    const std::string name = variable.substr(0, variable.find('=') + 1);
    std::erase_if(git.environment_, [&name](const std::string& other) { return other.starts_with(name); });
    git.environment_.push_back(std::move(variable));
    return git;
}

Git Git::borrowing(const Words& folders) const {
    std::string list;
    for (const std::string& folder : folders) list += (list.empty() ? "" : ":") + in_quotes(folder);
    return with("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + list);
}

Job Git::start(const Words& arguments, int input, int output) const {
    Words command{program_};
    command.insert(command.end(), always.begin(), always.end());
    command.insert(command.end(), arguments.begin(), arguments.end());
    return {command, environment_, folder_, input, output};
}

Job::Result Git::attempt(const Words& arguments, std::string_view input) const {
    return start(arguments, memory_file(input).get()).wait();
}

std::string Git::run(const Words& arguments, std::string_view input) const {
    return start(arguments, memory_file(input).get()).finish();
}

std::string Git::ask(const Words& arguments) const {
    const Job::Result result = attempt(arguments);
    return result.status == 0 ? first_line(result.output) : "";
}

std::string first_line(std::string_view text) {
    return std::string(text.substr(0, text.find('\n')));
}

std::string in_quotes(std::string_view text) {
    std::string quoted = "\"";
    for (const char letter : text) {
        if (letter == '"' || letter == '\\' || letter == '\n') quoted += '\\';
        quoted += letter == '\n' ? 'n' : letter;
    }
    return quoted + '"';
}

}  // namespace cordon::workspace
