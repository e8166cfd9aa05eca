// The parts of what `cordon kube` prints.
#pragma once

#include "common/json/json.hpp"
#include "inspector/config/config.hpp"
#include "inspector/tools/kube/kube.hpp"
#include "inspector/tools/kube/needs.hpp"

namespace cordon::inspector::kube {

// The Job, its NetworkPolicy and the operator's Secret all have `options.name`.
[[nodiscard]] json::Value job_spec(const Config& config, const Needs& needs, const KubeOptions& options);

// The ConfigMap's key for the file at this index of Needs::files.
[[nodiscard]] inline std::string file_key(std::size_t index) {
    return "file-" + std::to_string(index);
}

[[nodiscard]] inline json::Value pod_labels(const KubeOptions& options) {
    return json::Object{{"app.kubernetes.io/name", "cordon"}, {"app.kubernetes.io/instance", options.name}};
}

// A NetworkPolicy's rules for all that the configuration connects to.
[[nodiscard]] json::Array egress_rules(const Config& config);

// Those of the configuration's destinations that, in a pod, mean the pod itself.
[[nodiscard]] std::vector<Address> loopback_destinations(const Plan& plan);

[[nodiscard]] std::string to_yaml(const json::Value& object);

}  // namespace cordon::inspector::kube
