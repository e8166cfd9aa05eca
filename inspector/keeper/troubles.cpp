#include "inspector/keeper/troubles.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/files/tree.hpp"
#include "common/protocol/courier.hpp"
#include "common/text/printable.hpp"
#include "inspector/oauth/store.hpp"

namespace cordon::inspector {
namespace {

std::string name_of(const Plan& plan, const Endpoint& endpoint) {
    for (const Server& server : plan.servers) {
        if (server.endpoint && &*server.endpoint == &endpoint) return "server " + server.name;
    }
    for (const Model& model : plan.models) {
        if (&model.endpoint == &endpoint) return "model " + model.sink.alias;
    }
    for (const HttpSink& each : plan.http) {
        if (&each.endpoint == &endpoint) return "HTTP sink " + each.sink.alias;
    }
    return "the collector";
}

// Empty if it has no key.
std::string source_of(const Endpoint& endpoint) {
    for (const SecretHeader& header : endpoint.headers) {
        const Secret& secret = header.value;
        if (!secret.variable.empty()) return "in $" + secret.variable;
        if (!secret.file.empty()) return "in " + secret.file;
        if (!secret.command.empty()) return "that " + secret.command[0] + " prints";
    }
    return endpoint.headers.empty() ? "" : "in the configuration";
}

// One read takes all that a pipe holds.
std::string drain(const Fd& pipe) {
    std::string bytes(64 << 10, '\0');
    bytes.resize(std::max<ssize_t>(::read(pipe.get(), bytes.data(), bytes.size()), 0));
    return bytes;
}

}  // namespace

Fd KeyTroubles::hear_keeper() {
    Pipe warnings = make_pipe(O_NONBLOCK);
    keepers_.push_back(std::move(warnings.read));
    return std::move(warnings.write);
}

Fd KeyTroubles::hear_courier(const Plan& plan, const Endpoint& endpoint) {
    Courier& courier = couriers_.emplace_back(make_record_file(sizeof(KeyVerdict)));
    const std::string name = name_of(plan, endpoint);
    const std::string source = source_of(endpoint);
    if (endpoint.oauth) {
        const std::string login = oauth::login_command(endpoint);
        courier.if_refused = fmt::format("{} refused its login; run {}", name, login);
        courier.if_lacking_scope = fmt::format(
            "the login to {} lacks a scope; list the scopes in oauth.scopes, and run {}", name, login);
    } else if (!source.empty()) {
        courier.if_refused = fmt::format("{} refused its key; renew the one {}", name, source);
        courier.if_lacking_scope =
            fmt::format("the key of {} lacks a scope; widen or replace the one {}", name, source);
    } else {
        courier.if_refused = courier.if_lacking_scope = fmt::format(
            "{} refused access, and has no key; if it needs one, set that in the configuration", name);
    }
    return copy_of(courier.verdict.get());
}

void KeyTroubles::add_rules(Filter& filter) const {
    for (const Fd& warnings : keepers_) filter.add(allow(SCMP_SYS(read)).on(warnings.get()));
    for (const Courier& courier : couriers_) filter.add(allow(SCMP_SYS(pread64)).on(courier.verdict.get()));
}

std::string KeyTroubles::take_lines() const {
    std::string lines;
    for (const Fd& warnings : keepers_) {
        const std::string text = drain(warnings);
        for (const std::string_view line : split_at(text, '\n')) {
            if (!lines.contains(line)) lines += printable(line) + '\n';
        }
    }
    // A courier can only choose among the inspector's own sentences.
    for (const Courier& courier : couriers_) {
        KeyVerdict last = KeyVerdict::accepted;
        if (::pread(courier.verdict.get(), &last, sizeof last, 0) < 0 || last == KeyVerdict::accepted)
            continue;
        const std::string& advice =
            last == KeyVerdict::lacks_scope ? courier.if_lacking_scope : courier.if_refused;
        lines += "cordon: warning: " + printable(advice) + '\n';
    }
    return lines;
}

}  // namespace cordon::inspector
