// Certificate authorities, parsed once. Given PEM text, libcurl parses it again for every connection, and
// with a system's bundle a burst of calls would keep the loop silent for long enough to end the run.
#pragma once

#include <string_view>

#include "gatewayd/courier/curl.hpp"

namespace cordon::gatewayd {

// A function of the OpenSSL that libcurl brought with it. Its structures stay opaque.
template <typename Signature>
Signature* openssl(const char* name) {
    return reinterpret_cast<Signature*>(curl().find(name));
}

// Returns a store that lives as long as the process, or nullptr if the text holds no certificate.
inline void* parse_authorities(std::string_view pem) {
    const char* backend = curl().version_info(CURLVERSION_NOW)->ssl_version;
    if (backend == nullptr || !std::string_view(backend).starts_with("OpenSSL/"))
        refuse("https needs a libcurl that is built with OpenSSL; install libcurl4");
    void* store = openssl<void*()>("X509_STORE_new")();
    void* text =
        openssl<void*(const void*, int)>("BIO_new_mem_buf")(pem.data(), static_cast<int>(pem.size()));
    if (store == nullptr || text == nullptr) refuse("OpenSSL did not start");
    const auto next = openssl<void*(void*, void*, void*, void*)>("PEM_read_bio_X509_AUX");
    bool any = false;
    while (void* certificate = next(text, nullptr, nullptr, nullptr)) {
        any = openssl<int(void*, void*)>("X509_STORE_add_cert")(store, certificate) == 1 || any;
        openssl<void(void*)>("X509_free")(certificate);
    }
    openssl<int(void*)>("BIO_free")(text);
    openssl<void()>("ERR_clear_error")();             // The end of the text counts as an error.
    constexpr unsigned long partial_chain = 0x80000;  // As in libcurl, an intermediate CA can be the anchor.
    openssl<int(void*, unsigned long)>("X509_STORE_set_flags")(store, partial_chain);
    return any ? store : nullptr;
}

// For CURLOPT_SSL_CTX_FUNCTION: replaces whatever else the connection would trust.
inline CURLcode trust_only(CURL* /*transfer*/, void* context, void* store) {
    openssl<void(void*, void*)>("SSL_CTX_set1_cert_store")(context, store);
    return CURLE_OK;
}

}  // namespace cordon::gatewayd
