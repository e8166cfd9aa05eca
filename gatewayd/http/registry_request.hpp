// The guard's part of `packages`: which requests to a registry say nothing new, and may pass its ceiling
// unasked. The leads come from the lock reader and from the couriers. See common/packages/leads.hpp.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"
#include "common/sys/loop.hpp"
#include "gatewayd/guard/sink.hpp"

namespace cordon::packages {

class RegistryRequest;

// What all of a run's registries have in common.
class KnownPackages {
public:
    [[nodiscard]] bool has(Registry registry, std::string_view lead);
    void learn(Registry registry, std::string_view lines);
    // Since Go 1.24, the go command sends a refused request once more. That must not cost a second question.
    void expect_repeat(const std::string& url);
    [[nodiscard]] bool take_repeat(const std::string& url);

    std::list<RegistryRequest*> open;  // The oldest first.

private:
    void add(std::string_view prefix, std::string_view lines);

    std::set<std::string> leads_;                        // Each after its registry's word and a space.
    std::list<std::pair<std::string, Millis>> repeats_;  // Each URL, and until when it is expected.
    std::size_t size_ = 0;
    bool has_locks_ = false;
};

// Replaces the headers of a read with fixed ones, so that the agent cannot write in them. Those that the
// operator has named in `pass_headers` stay, and make the request one for a person.
void fix_headers(const HttpSink& to, gatewayd::Request& request);

// One request to a registry, for as long as its call lasts.
class RegistryRequest {
public:
    RegistryRequest(std::shared_ptr<KnownPackages> known_packages, const HttpSink& to,
                    const gatewayd::Request& request, std::string_view url);
    RegistryRequest(const RegistryRequest&) = delete;
    RegistryRequest& operator=(const RegistryRequest&) = delete;
    ~RegistryRequest();

    [[nodiscard]] bool has_lead() const;
    [[nodiscard]] bool asks_for_known_package(const gatewayd::Request& request) const;
    // True if it should wait, because another request's answer may settle this one too. `again` is then
    // called from the loop.
    [[nodiscard]] bool awaits_another(const std::function<void()>& again);
    // It waited for one that was not sent, or repeats one.
    [[nodiscard]] bool shares_denial() const { return shares_denial_ || is_repeat_; }

    void note_sent();
    void learn(std::string_view lines) { known_packages_->learn(registry_, lines); }

private:
    [[nodiscard]] bool settles(const RegistryRequest& other, bool is_older) const;

    std::shared_ptr<KnownPackages> known_packages_;
    Registry registry_;
    std::string target_;      // With its method.
    std::string path_, url_;  // Empty unless it is a read with fixed headers.
    bool sent_ = false, shares_denial_ = false, is_repeat_ = false;
    RegistryRequest* awaited_ = nullptr;
    std::function<void()> again_;
    std::optional<Timer> gathering_;
};

}  // namespace cordon::packages
