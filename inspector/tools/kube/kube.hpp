// cordon kube: prints the Kubernetes objects that run a configuration once for each input on a claim.
#pragma once

#include <cstdint>
#include <string>

namespace cordon::inspector {

struct KubeOptions {
    std::string image, claim, name, seccomp;
    std::uint32_t count = 1, parallel = 10;
};

int kube_command(const std::string& config_file, bool as_json, KubeOptions options);

}  // namespace cordon::inspector
