#include "inspector/supervise/receipt.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/protocol/receipt.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/key_file.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t signing_key_size = crypto_sign_SECRETKEYBYTES;
constexpr std::size_t stack_to_wipe = 32 << 10;
constexpr off_t receipt_room = 16 << 10;

void check_private(const Config& config) {
    struct stat about{};
    if (::stat(config.sign_key.c_str(), &about) != 0) return;
    // Its group may read it: that is how a pod is given a Kubernetes Secret.
    if ((about.st_mode & S_IROTH) != 0)
        reject("{}: anyone can read {}; run chmod 600 on it", config.sign_key_origin,
               config.sign_key.string());
    // Grants are checked against the key's path, and would miss its other names.
    if (about.st_nlink > 1)
        reject("{}: {} has another hard link, which a sandbox could be shown; remove that",
               config.sign_key_origin, config.sign_key.string());
}

json::Value subject(std::string_view name, std::string_view sha256) {
    return json::Object{{"name", name}, {"digest", json::Object{{"sha256", sha256}}}};
}

}  // namespace

void Receipt::Unmap::operator()(unsigned char* page) const {
    sodium_memzero(page, signing_key_size);
    ::munmap(page, signing_key_size);
}

Receipt::Receipt(const Config& config) : config_sha256_(config.sha256) {
    if (config.sign_key.empty()) return;
    // Every child is a fork first, and some run a while in a sandbox's namespaces before they execute.
    void* page =
        ::mmap(nullptr, signing_key_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) refuse("cannot map a page for the signing key: {}", last_error());
    key_.reset(static_cast<unsigned char*>(page));
    if (!MUTATED(key_wipe))
        must(::madvise(page, signing_key_size, MADV_WIPEONFORK), "keep the signing key from children");
    must(::madvise(page, signing_key_size, MADV_DONTDUMP), "keep the signing key out of core dumps");

    // The copies on the heap are wiped as they are freed.
    std::string public_key(crypto_sign_PUBLICKEYBYTES, '\0');
    crypto_sign_seed_keypair(as_buffer(public_key), key_.get(),
                             as_bytes(read_key(private_key_form, config.sign_key, config.sign_key_origin)));
    sodium_stackzero(stack_to_wipe);
    check_private(config);
    if (config.plan.transcript && config.plan.transcript->recipient == public_key)
        reject(
            "{}: this key is also transcript.recipient, so the host could read the transcript; "
            "run `cordon keygen` on the auditor's machine, and name that .pub file",
            config.sign_key_origin);
    key_id_ = Sha256().add(public_key_form.to_der(public_key)).hex();
}

void Receipt::create_in(const RunFolder& folder) {
    if (!key_) return;
    file_.reset(
        ::openat(folder.handle.get(), receipt::file_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file_) refuse("cannot make receipt.json: {}; choose another --state-dir", last_error());
    // So that a run that fills the disk still gets its receipt, where the file system can promise that.
    std::ignore = ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, receipt_room);
}

bool Receipt::write(const json::Value& report) const {
    if (!file_) return true;
    json::Value predicate = report;
    predicate.set("config_sha256", config_sha256_);
    const std::string statement = json::dump(
        json::Object{{"_type", receipt::statement_type},
                     {"subject", json::Array{subject("report.json", receipt::report_digest(report)),
                                             subject("audit_head", report["audit_head"].string()),
                                             subject("configuration", config_sha256_)}},
                     {"predicateType", receipt::predicate_type},
                     {"predicate", predicate}});
    const std::string bytes = receipt::signed_bytes(statement);
    std::string signature(crypto_sign_BYTES, '\0');
    crypto_sign_detached(as_buffer(signature), nullptr, as_bytes(bytes), bytes.size(), key_.get());
    const json::Value signed_by = json::Object{{"keyid", key_id_}, {"sig", to_base64(signature)}};
    const std::string text = json::dump(json::Object{{"payload", to_base64(statement)},
                                                     {"payloadType", receipt::payload_type},
                                                     {"signatures", json::Array(1, signed_by)}}) +
                             '\n';
    return ::pwrite(file_.get(), text.data(), text.size(), 0) == static_cast<ssize_t>(text.size());
}

}  // namespace cordon::inspector
