// One function for each command. Each returns its exit code, or throws a Failure.
#pragma once

#include <string>

namespace cordon::inspector {

struct Options {
    std::string config, input, state, run;
    bool json = false;
    std::string revision, allow;           // policy
    std::string head;                      // audit verify
    std::string folder, preset, from_mcp;  // init
    std::string scope, evidence;           // scope
};

int run_command(const Options& options);
int check_command(const Options& options);
int ps_command(const Options& options);
int stop_command(const Options& options);
int reap_command(const Options& options);
int policy_command(const Options& options);
int audit_command(const Options& options, const char* verb);

// Parses the arguments and runs the command that they name.
int dispatch(int argc, char** argv);

}  // namespace cordon::inspector
