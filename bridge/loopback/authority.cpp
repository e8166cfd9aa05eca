// The authority role, `make_authority`: makes the certificate authority of a run with HTTP sinks, before the
// sandbox exists, and exits. The bridge uses the rest of this file to issue certificates from it.
//
// Holds:          the new private key. It drops its privileges but has no filter, and it reads no input.
// If compromised: can choose or leak that key, which only this run's sandbox trusts. Without root it runs
//                 as the operator.
#include "bridge/loopback/authority.hpp"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <utility>

#include "common/protocol/addresses.hpp"
#include "common/sys/confine.hpp"

namespace cordon::bridge {
namespace {

using Bio = std::unique_ptr<BIO, Release<BIO_free>>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr long day = 24L * 60 * 60;
constexpr long days_valid = 396;  // Browsers refuse a certificate that lasts much longer.

Bio reading(std::string_view text) {
    return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

Certificate blank_certificate(const char* name, const Key& key) {
    Certificate made(X509_new());
    std::uint64_t serial = 0;
    const bool filled =
        made && key && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1 &&
        X509_set_version(made.get(), X509_VERSION_3) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made.get()), serial) == 1 &&
        X509_gmtime_adj(X509_getm_notBefore(made.get()), -day) != nullptr &&
        X509_gmtime_adj(X509_getm_notAfter(made.get()), days_valid * day) != nullptr &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_ASC,
                                   reinterpret_cast<const unsigned char*>(name), -1, -1, 0) == 1 &&
        X509_set_pubkey(made.get(), key.get()) == 1;
    return filled ? std::move(made) : nullptr;
}

bool sign(X509* subject, const Extensions& extensions, X509* issuer, const Key& issuers_key) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer, subject, nullptr, nullptr, 0);
    const auto add = [&](const Extensions::value_type& wanted) {
        const std::unique_ptr<X509_EXTENSION, Release<X509_EXTENSION_free>> extension(
            X509V3_EXT_conf_nid(nullptr, &context, wanted.first, wanted.second.c_str()));
        return extension && X509_add_ext(subject, extension.get(), -1) == 1;
    };
    return X509_set_issuer_name(subject, X509_get_subject_name(issuer)) == 1 &&
           std::ranges::all_of(extensions, add) && X509_sign(subject, issuers_key.get(), EVP_sha256()) > 0;
}

std::string alternative_names(const std::vector<std::string>& hosts) {
    std::string names;
    for (const std::string& host : hosts) {
        in_addr parsed{};
        const bool numeric = host.contains(':') || ::inet_pton(AF_INET, host.c_str(), &parsed) == 1;
        names.append(names.empty() ? "" : ",").append(numeric ? "IP:" : "DNS:").append(host);
    }
    return names;
}

}  // namespace

Key make_key() {
    // The host's openssl.cnf is about its real peers, and a confined process could not open it.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
    return Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
}

Authority::Authority(std::string_view key_pem, std::string_view certificate_pem)
    : key_(PEM_read_bio_PrivateKey(reading(key_pem).get(), nullptr, nullptr, nullptr)),
      certificate_(PEM_read_bio_X509(reading(certificate_pem).get(), nullptr, nullptr, nullptr)) {}

Certificate Authority::issue(const Key& key, const std::vector<std::string>& hosts) const {
    Certificate leaf = blank_certificate("Cordon gateway", key);
    const Extensions extensions{{NID_basic_constraints, "critical,CA:FALSE"},
                                {NID_key_usage, "critical,digitalSignature"},
                                {NID_ext_key_usage, "serverAuth"},
                                {NID_authority_key_identifier, "keyid"},
                                {NID_subject_alt_name, alternative_names(hosts)}};
    const bool whole = leaf && key_ && certificate_ && sign(leaf.get(), extensions, certificate_.get(), key_);
    return whole ? std::move(leaf) : nullptr;
}

int make_authority() {
    if (!drop_privileges(uids::bridge, Keep::nothing)) return 255;
    const Key key = make_key();
    const Certificate own = blank_certificate("Cordon sandbox", key);
    const Extensions extensions{{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                {NID_key_usage, "critical,keyCertSign"},
                                {NID_subject_key_identifier, "hash"}};
    const Bio key_file(BIO_new_fd(addresses::authority_slot::key, BIO_NOCLOSE));
    const Bio certificate_file(BIO_new_fd(addresses::authority_slot::certificate, BIO_NOCLOSE));
    const bool written =
        own && sign(own.get(), extensions, own.get(), key) &&
        PEM_write_bio_PrivateKey(key_file.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1 &&
        PEM_write_bio_X509(certificate_file.get(), own.get()) == 1;
    return written ? 0 : 255;
}

}  // namespace cordon::bridge
