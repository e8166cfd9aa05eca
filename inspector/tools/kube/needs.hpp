// What a configuration names outside itself, and where a pod must have it.
#pragma once

#include <map>
#include <set>

#include "inspector/baseline/baseline.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector::kube {

// The configuration's folder in a pod. Relative paths start there.
inline constexpr const char* job_folder = "/job";

// Each map is by the path in the pod.
struct Needs {
    std::map<fs::path, std::string> files;         // Their content: the configuration, policies, public keys.
    std::map<fs::path, std::string> secret_files;  // Their keys in the Secret.
    std::set<std::string> secret_variables;
    std::set<fs::path> writable;

    // It has the files' digest. kubectl goes on after it fails to change an immutable ConfigMap, so under a
    // fixed name a new Job would run with the old policy.
    [[nodiscard]] std::string config_map_name(std::string_view job) const;
};

// Opens no secret. `baseline` is null on a host without one.
[[nodiscard]] Needs find_needs(const Table& root, const Baseline* baseline);

}  // namespace cordon::inspector::kube
