// One function for each command other than `run`. Each returns its exit code, or throws a Failure.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "inspector/commands/options.hpp"

namespace cordon::inspector {

// The arguments of every command. A tool also takes those of a run that mean the same to it.
struct Options : RunOptions {
    std::string run;
    bool json = false;
    std::string revision, allow;                              // policy
    std::string head, key;                                    // audit, scope
    bool strict = false;                                      // audit verify
    std::string since, sink, reason;                          // audit search
    bool no_index = false;                                    // audit search
    std::vector<std::string> stored_runs;                     // try --from, suggest
    std::string older_than;                                   // prune
    bool dry_run = false, unapplied = false, memory = false;  // prune
    std::string folder, preset, from_mcp;                     // init
    bool add_tools = false;                                   // pin
    bool yes = false;                                         // pin, apply
    std::vector<std::string> ceilings;                        // pin
    bool warnings_fail = false;                               // check
    std::string call;                                         // approve, deny
    std::string scope;                                        // scope
    std::vector<std::string> evidence;                        // scope
    std::vector<std::string> paths;                           // diff, apply
    bool stat = false;                                        // diff
    bool commits = false, markers = false;                    // diff, apply, undo
    std::vector<std::string> allowed_paths;                   // apply
    std::string branch;                                       // apply
};

int check_command(const Options& options);
int ps_command(const Options& options);
int stop_command(const Options& options);
int reap_command(const Options& options);
int policy_command(const Options& options);
int audit_command(const Options& options, const char* verb);
int pending_command(const Options& options);
int verdict_command(const Options& options, bool approved);
int watch_command(const Options& options);
int try_command(const Options& options);
int search_command(const Options& options);
int export_command(const Options& options);
int replay_command(const Options& options);
int suggest_command(const Options& options);
int prune_command(const Options& options);
int keygen_command(const Options& options);
int diff_command(const Options& options);
int apply_command(const Options& options);
int undo_command(const Options& options);
int discard_command(const Options& options);
int init_command(const Options& options);
int pin_command(const Options& options);
int selftest_command(const Options& options);
int scope_command(const Options& options);

// Takes back an apply of that run that was cut short, if there is one. False if it cannot.
[[nodiscard]] bool recover_apply(const std::filesystem::path& run);

}  // namespace cordon::inspector
