// libcurl, loaded only when the configuration names a URL: with its thirty libraries, linking it would
// triple the start-up time and the trusted code of every run that does not.
#pragma once

#include <curl/curl.h>
#include <dlfcn.h>

#include "common/text/failure.hpp"

namespace cordon::gatewayd {

struct Curl {
    void* library = ::dlopen("libcurl.so.4", RTLD_NOW);

    void* find(const char* name) const {
        void* symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
        if (symbol == nullptr)
            refuse("the configuration names a URL, but libcurl is missing; install libcurl4");
        return symbol;
    }

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here.
#define CORDON_CURL(name) \
    decltype(&::curl_##name) name = reinterpret_cast<decltype(&::curl_##name)>(find("curl_" #name))
    // NOLINTEND(bugprone-macro-parentheses)
    CORDON_CURL(global_init);
    CORDON_CURL(version_info);
    CORDON_CURL(easy_init);
    CORDON_CURL(easy_setopt);
    CORDON_CURL(easy_getinfo);
    CORDON_CURL(easy_header);
    CORDON_CURL(easy_strerror);
    CORDON_CURL(easy_cleanup);
    CORDON_CURL(multi_init);
    CORDON_CURL(multi_setopt);
    CORDON_CURL(multi_add_handle);
    CORDON_CURL(multi_remove_handle);
    CORDON_CURL(multi_socket_action);
    CORDON_CURL(multi_info_read);
    CORDON_CURL(slist_append);
    CORDON_CURL(slist_free_all);
    CORDON_CURL(url);
    CORDON_CURL(url_set);
    CORDON_CURL(url_get);
    CORDON_CURL(url_cleanup);
    CORDON_CURL(free);
#undef CORDON_CURL
};

// The first call must come before confinement.
inline const Curl& curl() {
    static const Curl loaded;
    return loaded;
}

struct CurlRelease {
    void operator()(curl_slist* list) const { curl().slist_free_all(list); }
    void operator()(CURLU* url) const { curl().url_cleanup(url); }
};

}  // namespace cordon::gatewayd
