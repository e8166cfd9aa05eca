// A lead is a request that a lock file or a registry's reply has spelled out, so that the agent says nothing
// new by making it. It is a path below a registry's URL, or a whole URL, in the one spelling that the guard
// gives to requests. The guard only compares them, and so needs to know no registry's format.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/protocol/registry.hpp"

namespace cordon::packages {

// Of the lines from all lock files, and of those from one reply.
inline constexpr std::size_t max_leads = 32 << 20;

// Nothing if it is no URL that the guard would send.
[[nodiscard]] std::optional<std::string> spelled(std::string_view url);

// What is malformed, or past the limit, is left out. Such a request then needs a person.
class Leads {
public:
    explicit Leads(Registry registry) : registry_(registry) {}

    // The requests that list a package's versions.
    void add_name(std::string_view name);
    // Those, and the requests for one version's files, if they follow from the two.
    void add_version(std::string_view name, std::string_view version);
    void add_path(std::string_view path);
    void add_url(std::string_view url);

    // One on each line, after `prefix`.
    [[nodiscard]] std::string lines(std::string_view prefix = {}) const;

private:
    void add(std::string lead);

    Registry registry_;
    std::set<std::string> leads_;
    std::size_t size_ = 0;
};

// The package that a Python requirement such as "Flask[async]>=3" names, or "".
[[nodiscard]] std::string_view name_in_requirement(std::string_view requirement);
// Every module and version that a go.mod or a go.sum names.
void read_go_modules(std::string_view text, Leads& leads);
// Without blanks and quotes at its ends.
[[nodiscard]] std::string_view bare(std::string_view text);

}  // namespace cordon::packages
