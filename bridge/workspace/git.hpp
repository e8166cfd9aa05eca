// Runs the host's git, which inherits the role's confinement. Only git knows every format of a repository.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/sys/fd.hpp"

namespace cordon::workspace {

using Words = std::vector<std::string>;

[[nodiscard]] Fd memory_file(std::string_view content = {});

// A program that has been started. It dies with this process, and is waited for when this is destroyed.
class Job {
public:
    // `output` of -1 collects it for `finish`.
    Job(const Words& command, const Words& environment, const std::string& folder, int input, int output);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job();

    struct Result {
        int status;
        std::string output, errors;
    };
    [[nodiscard]] Result wait();
    // Waits, and gives its output. If it fails, throws a Trouble with what it said on stderr.
    std::string finish();

private:
    Fd output_, errors_ = memory_file();
    pid_t pid_;
};

class Git {
public:
    // Works as the operator's own git would in `folder`, with the project's settings and theirs, but no hook.
    [[nodiscard]] static Git as_operator(const std::string& program, const std::string& folder);
    // In a repository of ours, which no setting of the project's, the agent's or the operator's reaches.
    [[nodiscard]] static Git in_own(const std::string& program, const std::string& git_dir,
                                    const std::string& work_tree = {});
    // Makes such a repository. `settings` is text for its config, and `borrowed` are folders of objects.
    [[nodiscard]] static Git create(const std::string& program, const std::string& git_dir,
                                    std::string_view settings, const Words& borrowed);

    [[nodiscard]] Git with(std::string variable) const;
    [[nodiscard]] Git borrowing(const Words& folders) const;

    [[nodiscard]] Job start(const Words& arguments, int input = -1, int output = -1) const;
    [[nodiscard]] Job::Result attempt(const Words& arguments, std::string_view input = {}) const;
    std::string run(const Words& arguments, std::string_view input = {}) const;
    // The first line of the output. Empty if git fails.
    [[nodiscard]] std::string ask(const Words& arguments) const;

private:
    std::string program_, folder_;
    Words environment_;
};

[[nodiscard]] std::string first_line(std::string_view text);
// In the double quotes that git takes for a path or a value.
[[nodiscard]] std::string in_quotes(std::string_view text);

}  // namespace cordon::workspace
