#include "inspector/tools/kube/needs.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"

namespace cordon::inspector::kube {
namespace {

constexpr std::size_t config_map_limit = 1 << 20;

// The baseline and the files that it names keep their places, since a run looks for it nowhere else.
fs::path in_pod(const Table& table, const std::string& written) {
    const bool is_baseline = table.origin("").starts_with(std::string(baseline_path) + ':');
    const fs::path folder = is_baseline ? fs::path(baseline_path).parent_path() : fs::path(job_folder);
    const fs::path path = (folder / written).lexically_normal();
    return path.has_filename() ? path : path.parent_path();
}

void add_file(const Table& table, std::string_view key, const std::string& written, Needs& needs) {
    const auto content = read_file(AT_FDCWD, table.resolve(key, written), config_map_limit);
    if (!content) table.fail(key, fmt::format("cannot put {} in a ConfigMap: {}", written, last_error()));
    // A PEM file often holds a key beside its certificates.
    if (content->contains("PRIVATE KEY-----"))
        table.fail(key, fmt::format("{} holds a private key, which would be printed; remove it", written));
    needs.files[in_pod(table, written)] = *content;
}

// The file's name, as `kubectl create secret --from-file` would choose, if it is allowed and still free.
std::string secret_key(const fs::path& file, const Needs& needs) {
    std::string key = file.filename().string().substr(0, 200);
    const auto is_foreign = [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; };
    std::ranges::replace_if(key, is_foreign, '_');
    const bool taken =
        std::ranges::any_of(needs.secret_files, [&key](auto& each) { return each.second == key; });
    return taken ? fmt::format("{}.{}", key, needs.secret_files.size()) : key;
}

void add_secret(const Table& table, std::string_view file_key, std::string_view variable_key, Needs& needs) {
    if (table.has(variable_key)) needs.secret_variables.insert(table.text(variable_key));
    if (!table.has(file_key)) return;
    const fs::path file = in_pod(table, table.text(file_key));
    needs.secret_files.try_emplace(file, secret_key(file, needs));
}

void add_peer(const Table& peer, Needs& needs) {
    add_secret(peer, "key_file", "key_env", needs);
    for (const Table& values : {peer.table("headers"), peer.table("env")}) {
        for (const std::string& name : values.keys()) {
            if (values.is_table(name)) add_secret(values.table(name), "file", "env", needs);
        }
    }
    if (peer.has("ca_file")) add_file(peer, "ca_file", peer.text("ca_file"), needs);
    for (const std::string& folder : peer.texts("write")) {
        if (!fs::is_directory(peer.resolve("write", folder)))
            peer.fail("write", "a pod can be given only folders to write to; name the file's folder");
        needs.writable.insert(in_pod(peer, folder));
    }
    if (peer.is_table("oauth") || peer.flag("oauth"))
        peer.fail("oauth",
                  "nobody can log in from a pod; give a token in `headers`, from a file or a command");
    if (peer.has("user")) peer.fail("user", "a pod has one user; remove this key");
}

void add_baseline(const Table& baseline, Needs& needs) {
    needs.files[baseline_path] = baseline.source();
    for (const std::string& file : baseline.texts("policy")) add_file(baseline, "policy", file, needs);
    add_peer(baseline.table("telemetry"), needs);
}

}  // namespace

std::string Needs::config_map_name(std::string_view job) const {
    Sha256 digest;
    for (const auto& [path, content] : files) digest.add(fmt::format("{}:{}", content.size(), content));
    return fmt::format("{}-{}", job, digest.hex().substr(0, 12));
}

Needs find_needs(const Table& root, const Baseline* baseline) {
    Needs needs;
    needs.files[fs::path(job_folder) / "cordon.toml"] = root.source();
    for (const Table& peers : {root.table("servers"), root.table("models"), root.table("http")}) {
        for (const std::string& name : peers.keys()) add_peer(peers.table(name), needs);
    }
    if (baseline != nullptr) add_baseline(baseline->document, needs);
    if (baseline == nullptr || !baseline->telemetry) add_peer(root.table("telemetry"), needs);
    add_secret(root.table("audit"), "sign_key", "", needs);
    const Table policy = root.table("policy"), transcript = root.table("transcript");
    for (const std::string& file : policy.texts("files")) add_file(policy, "files", file, needs);
    if (transcript.has("recipient")) add_file(transcript, "recipient", transcript.text("recipient"), needs);

    std::size_t size = 0;
    for (const auto& [path, content] : needs.files) size += content.size();
    if (size > config_map_limit)
        reject(
            "the configuration, policies and certificates pass a ConfigMap's limit of 1 MiB; shorten them");
    return needs;
}

}  // namespace cordon::inspector::kube
