// A terminal run as a job of the operator's shell: Ctrl-Z holds it, and `fg` goes on.
#pragma once

#include <sys/types.h>

#include "common/sys/filter.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {

class Job {
public:
    // Gives the screen its line to the inspector, and a way to stop this job and no other process.
    explicit Job(Slots& screen);

    // The agent's first process, which will lead its terminal's foreground group.
    void set_agent(pid_t pid);
    void add_rules(Filter& filter) const;

    // Returns once the screen has given the terminal back.
    void hold();
    // Does nothing unless the job is held and has the terminal again.
    void resume_in_foreground();

private:
    const pid_t group_;
    Fd screen_, stop_agent_, continue_agent_;
    bool held_ = false;
};

// False while the operator's shell, or another job, has the terminal that is stdout.
[[nodiscard]] bool has_terminal(pid_t group);

}  // namespace cordon::inspector
