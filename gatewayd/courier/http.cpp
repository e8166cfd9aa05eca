#include "gatewayd/courier/http.hpp"

#include "common/json/json.hpp"
#include "gatewayd/courier/curl.hpp"
#include "gatewayd/courier/trust.hpp"

namespace cordon::gatewayd {

Http::Http(const Plan& plan) : timer_([this] { act(CURL_SOCKET_TIMEOUT, 0); }) {
    if (plan.endpoints().empty()) return;
    if (curl().global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) multi_ = curl().multi_init();
    if (multi_ == nullptr) refuse("libcurl did not start");
    for (const Endpoint* endpoint : plan.endpoints()) routes_.try_emplace(endpoint, *endpoint);

    const curl_socket_callback watch = [](CURL*, curl_socket_t socket, int what, void* data, void*) {
        Http* http = static_cast<Http*>(data);
        if (what == CURL_POLL_REMOVE) {
            http->sockets_.erase(socket);
            return 0;
        }
        static_assert(CURL_POLL_IN == UV_READABLE && CURL_POLL_OUT == UV_WRITABLE);
        static_assert(CURL_CSELECT_IN == UV_READABLE && CURL_CSELECT_OUT == UV_WRITABLE);
        http->sockets_.try_emplace(socket, socket, [http, socket](int events) { http->act(socket, events); })
            .first->second.want(what);
        return 0;
    };
    const curl_multi_timer_callback wake = [](CURLM*, long after, void* data) {
        Timer& timer = static_cast<Http*>(data)->timer_;
        after < 0 ? timer.stop() : timer.start(Millis(after));
        return 0;
    };
    curl().multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, watch);
    curl().multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl().multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, wake);
    curl().multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

void Http::act(int socket, int events) {
    int count = 0;
    curl().multi_socket_action(multi_, socket, events, &count);
    while (const CURLMsg* message = curl().multi_info_read(multi_, &count)) {
        Transfer* transfer = nullptr;
        curl().easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer->result_ = message->data.result;
        changed_.insert(transfer);
    }
    // Owners hear only now, outside libcurl, where they may start and destroy transfers.
    while (!changed_.empty()) {
        const auto notify = changed_.extract(changed_.begin()).value()->changed_;
        notify();
    }
}

Transfer::Transfer(Http& http, const Route& route, Request request, std::function<void()> changed)
    : http_(http), request_(std::move(request)), changed_(std::move(changed)), easy_(curl().easy_init()) {
    // An option that did not take could be the one that verifies TLS. Dying ends the run.
    const auto set = [this](CURLoption option, auto value) {
        if (curl().easy_setopt(easy_, option, value) != CURLE_OK) std::_Exit(255);
    };
    const curl_write_callback receive = [](char* bytes, std::size_t, std::size_t size, void* data) {
        auto* self = static_cast<Transfer*>(data);
        self->body.append({bytes, size});
        self->http_.changed_.insert(self);
        return size;
    };
    request_.headers.insert(request_.headers.end(), route.headers.begin(), route.headers.end());
    request_.headers.emplace_back("Expect:");
    for (const std::string& line : request_.headers) headers_ = curl().slist_append(headers_, line.c_str());
    if (!route.addresses.empty()) addresses_ = curl().slist_append(nullptr, route.addresses.c_str());

    if (!route.proxy_login.empty()) proxy_headers_ = curl().slist_append(nullptr, route.proxy_login.c_str());

    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    // One request a connection at a time: closing it then cancels just that one, and HTTP/2 stays unparsed.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_PROXYHEADER, proxy_headers_);
    set(CURLOPT_PROXY, route.proxy.c_str());
    set(CURLOPT_NOPROXY, "");
    set(CURLOPT_RESOLVE, addresses_);
    set(CURLOPT_HTTPHEADER, headers_);
    set(CURLOPT_USERAGENT, "cordon/" CORDON_VERSION);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_WRITEFUNCTION, receive);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_PRIVATE, this);
    if (request_.tell_head) {
        const curl_write_callback head = [](char*, std::size_t, std::size_t size, void* data) {
            auto* self = static_cast<Transfer*>(data);
            self->http_.changed_.insert(self);
            return size;
        };
        set(CURLOPT_HEADERFUNCTION, head);
        set(CURLOPT_HEADERDATA, this);
    }
    if (route.authorities != nullptr) {
        set(CURLOPT_SSL_CTX_FUNCTION, &trust_only);
        set(CURLOPT_SSL_CTX_DATA, route.authorities);
        for (const CURLoption file :
             {CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH}) {
            set(file, nullptr);
        }
    }
    if (request_.method == std::string_view("POST")) {
        // libcurl sends a request again when a reused connection closes without an answer, and the
        // server may have acted on the first. A body that it cannot rewind stops that.
        const curl_read_callback supply = [](char* out, std::size_t, std::size_t size, void* data) {
            std::string_view& unsent = *static_cast<std::string_view*>(data);
            const std::size_t count = unsent.copy(out, size);
            unsent.remove_prefix(count);
            return count;
        };
        unsent_ = request_.body;
        set(CURLOPT_POST, 1L);
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(unsent_.size()));
        set(CURLOPT_READFUNCTION, supply);
        set(CURLOPT_READDATA, &unsent_);
    } else {
        set(CURLOPT_CUSTOMREQUEST, request_.method);
    }
    curl().multi_add_handle(http_.multi_, easy_);
}

Transfer::~Transfer() {
    curl().multi_remove_handle(http_.multi_, easy_);
    curl().easy_cleanup(easy_);
    curl().slist_free_all(headers_);
    curl().slist_free_all(proxy_headers_);
    curl().slist_free_all(addresses_);
    http_.changed_.erase(this);
}

long Transfer::status() const {
    long code = 0;
    curl().easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

std::string Transfer::header(const char* name) const {
    curl_header* found = nullptr;
    return curl().easy_header(easy_, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

bool Transfer::is_event_stream() const {
    return status() == 200 && json::fold_case(header("content-type")).starts_with("text/event-stream");
}

std::string Transfer::trouble() const {
    if (result_.value_or(0) != 0) return curl().easy_strerror(static_cast<CURLcode>(*result_));
    return "HTTP status " + std::to_string(status());
}

}  // namespace cordon::gatewayd
