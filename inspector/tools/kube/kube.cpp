#include "inspector/tools/kube/kube.hpp"

#include <sodium.h>

#include <algorithm>

#include "inspector/baseline/obey.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/kube/objects.hpp"

namespace cordon::inspector {
namespace {

// A pod's name adds its index and a suffix, and must fit in 63.
constexpr std::size_t longest_job_name = 50;

bool is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

void check_object_name(const char* option, std::string_view name, std::string_view inner,
                       std::size_t longest) {
    const auto fits = [inner](char c) { return is_name_character(c) || inner.contains(c); };
    const bool has_bad_part = name.contains("..") || name.contains(".-") || name.contains("-.");
    if (name.size() <= longest && std::ranges::all_of(name, fits) && is_name_character(name.front()) &&
        is_name_character(name.back()) && !has_bad_part) {
        return;
    }
    reject("{} must be up to {} lower-case letters and digits, with any of \"{}\" between them", option,
           longest, inner);
}

std::string name_after(const fs::path& folder) {
    std::string name = "cordon-" + json::fold_case(folder.filename().string());
    name.resize(std::min(name.size(), longest_job_name));
    std::ranges::replace_if(name, [](char c) { return !is_name_character(c); }, '-');
    return name.substr(0, name.find_last_not_of('-') + 1);
}

// A pod's `write` folder starts empty.
bool write_folder_hides_code(const StdioServer& server) {
    const fs::path code = server.measure.empty() ? fs::path(server.program.command.front()) : server.measure;
    const auto hides = [&code](const Grant& grant) {
        return grant.writable && is_within(code, grant.source);
    };
    return std::ranges::any_of(server.program.grants, hides);
}

void check_fit_for_a_pod(const Table& root, const Config& config) {
    if (config.docker) root.table("sandbox").fail("runtime", "a pod has no Docker; use bubblewrap");
    if (config.plan.protocol == Protocol::terminal)
        root.table("agent").fail("protocol", R"(a Job has no terminal; use "text" or "frames")");
    if (!root.table("policy").texts("params").empty())
        root.table("policy").fail("params",
                                  "a Job cannot give each run a --set; write the values in the policy");
    if (config.plan.workspace && config.workspace.path.empty())
        reject("{}: a Job cannot pass --workspace; set the workspace's path", config.workspace.origin);
    for (const StdioServer& server : config.stdio_servers) {
        if (!write_folder_hides_code(server)) continue;
        const Table table = root.table("servers").table(config.plan.servers.at(server.index).name);
        table.fail("write", "a pod's folder starts empty, which would hide the server's code; name another");
    }
}

std::string to_base64(std::string_view bytes) {
    constexpr int variant = sodium_base64_VARIANT_ORIGINAL;
    std::string text(sodium_base64_encoded_len(bytes.size(), variant), '\0');
    sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                      bytes.size(), variant);
    text.pop_back();
    return text;
}

json::Value object_of(const char* version, const char* kind, const std::string& name,
                      const KubeOptions& options) {
    return json::Object{{"apiVersion", version},
                        {"kind", kind},
                        {"metadata", json::Object{{"name", name}, {"labels", kube::pod_labels(options)}}}};
}

bool fits_in_yaml(const std::string& content) {
    return visible(content) == content && !content.contains("\ufffe") && !content.contains("\uffff");
}

json::Value config_map(const kube::Needs& needs, const KubeOptions& options) {
    json::Value text = json::Object{}, binary = json::Object{};
    std::size_t index = 0;
    for (const auto& [path, content] : needs.files) {
        const std::string key = kube::file_key(index++);
        if (fits_in_yaml(content)) {
            text.set(key, content);
        } else {
            binary.set(key, to_base64(content));
        }
    }
    json::Value map = object_of("v1", "ConfigMap", needs.config_map_name(options.name), options);
    map.set("immutable", true);  // Every run of the Job is under one policy.
    map.set("data", text);
    if (!binary.object().empty()) map.set("binaryData", binary);
    return map;
}

json::Value network_policy(const Config& config, const KubeOptions& options) {
    json::Value policy = object_of("networking.k8s.io/v1", "NetworkPolicy", options.name, options);
    policy.set("spec", json::Object{{"podSelector", json::Object{{"matchLabels", kube::pod_labels(options)}}},
                                    {"policyTypes", json::Array{"Ingress", "Egress"}},
                                    {"egress", kube::egress_rules(config)}});
    return policy;
}

void tell_what_is_left(const Plan& plan, const kube::Needs& needs, const KubeOptions& options) {
    std::string keys;
    for (const auto& [path, key] : needs.secret_files)
        keys += fmt::format(" {} (for {})", key, path.string());
    for (const std::string& name : needs.secret_variables) keys += ' ' + name;
    if (!keys.empty()) complain(fmt::format("create the Secret {} with these keys:{}", options.name, keys));
    for (const fs::path& folder : needs.writable)
        complain(fmt::format("{} starts empty in each pod, and is kept on the claim in NAME.written",
                             folder.string()));
    for (const Address& address : kube::loopback_destinations(plan))
        complain(
            fmt::format("warning: in a pod, {} is the pod itself; name a Service instead", address.host));
    if (plan.baseline.approvers)
        complain("the image needs the baseline's group of approvers, unless the baseline gives its number");
    if (plan.approvals)
        complain("warning: a call that needs approval is denied, unless someone approves it inside its pod");
}

}  // namespace

int kube_command(const std::string& config_file, bool as_json, KubeOptions options) {
    const Table root = Table::load(config_file);
    Config config = read_config(root, config_file);
    obey_baseline(config);
    check_fit_for_a_pod(root, config);
    if (options.name.empty()) options.name = name_after(root.folder());
    check_object_name("--name", options.name, "-", longest_job_name);
    check_object_name("--claim", options.claim, "-.", 253);
    const auto is_graphic = [](char c) { return c > ' ' && c <= '~'; };
    if (!std::ranges::all_of(options.image, is_graphic))
        reject("--image must be a reference such as registry.example/agent:1, without spaces");
    if (options.seccomp.starts_with('/') || options.seccomp.contains("..") ||
        !std::ranges::all_of(options.seccomp, is_graphic)) {
        reject("--seccomp must be a path under the kubelet's seccomp folder, such as cordon.seccomp.json");
    }

    const kube::Needs needs = kube::find_needs(root, config.baseline.get());
    json::Value job = object_of("batch/v1", "Job", options.name, options);
    job.set("spec", kube::job_spec(config, needs, options));
    // The Job is last, so that no pod starts before its policy exists.
    const json::Array objects{network_policy(config, options), config_map(needs, options), job};
    std::string text;
    if (as_json) {
        text = json::dump(json::Object{{"apiVersion", "v1"}, {"kind", "List"}, {"items", objects}});
    } else {
        for (const json::Value& object : objects) text += kube::to_yaml(object);
        text.pop_back();
    }
    say("{}", text);
    tell_what_is_left(config.plan, needs, options);
    return 0;
}

}  // namespace cordon::inspector
