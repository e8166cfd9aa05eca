// The Cedar policy language, without templates and schemas. Pure computation: nothing here does
// I/O or throws, so it runs under any system call filter that lets memory be allocated.
#pragma once

#include <cstddef>
#include <expected>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gatewayd/guard/cedar/entities.hpp"
#include "gatewayd/guard/cedar/value.hpp"

namespace cordon::cedar {

inline constexpr std::size_t max_source_bytes = std::size_t{1} << 20;  // Of one policy file.
inline constexpr int max_nesting = 128;  // Of one expression; this bounds every recursion over it.

struct Request {
    EntityId principal, action, resource;
    Value context;
};

// Positions count characters from 1. The message is fixed text that gives the cause and the fix.
struct SyntaxError {
    int line, column;
    std::string message;
};

// Cedar's own semantics: a policy that fails is skipped, even a forbid, and only listed in
// `errors`. A caller that must fail closed has to look there as well as at `allowed`.
struct Decision {
    bool allowed;
    std::vector<std::size_t> reasons, errors;  // Indexes of policies, ascending.
};

// Names that lead into the context, such as {"arguments", "amount"}.
using Path = std::vector<std::string>;

// What a policy names, for a caller that looks for mistakes.
struct Vocabulary {
    std::vector<std::string> attributes;
    std::vector<EntityId> entities;
    std::vector<std::string> types;  // After `is`.
    std::vector<Path> context_paths;
    // It uses the context or its arguments as one value, and so may depend on an argument that it does not
    // name.
    bool takes_all_arguments = false;
    bool equates_an_argument = false;  // It asks whether one equals something, or is in a set.
    bool reads_entity_data = false;    // An attribute or a tag of an entity, such as the resource.
    // The literals that the principal, action or resource is compared with, beside the type that it has.
    std::vector<std::pair<std::string, Value>> parts;
    // The strings that a part of the context is compared with, and the ends of the patterns that it is like.
    std::vector<std::pair<Path, std::string>> strings, patterns;
};

enum class Effect : std::uint8_t { forbid, ask, permit };  // `ask` is a forbid with @approval.

struct Expr;
struct Policy;

class PolicySet {
public:
    // Appends the policies of one file: all of them, or none.
    std::expected<void, SyntaxError> add(std::string_view source);

    [[nodiscard]] std::size_t size() const { return policies_.size(); }
    // The @id annotation, else "policy<index>".
    [[nodiscard]] std::string name(std::size_t index) const;
    [[nodiscard]] Decision decide(const Request& request, const Entities& entities = {}) const;

    // For a caller that combines the policies in its own way. `applies` gives nothing for an error.
    [[nodiscard]] Effect effect(std::size_t index) const;
    [[nodiscard]] std::optional<bool> applies(std::size_t index, const Request& request) const;
    // False only if no context could make it apply.
    [[nodiscard]] bool may_apply(std::size_t index, const Request& request) const;
    // Whether it demands this very action or resource, whatever else it demands. `when { false }` demands
    // none.
    [[nodiscard]] bool singles_out(std::size_t index, const Request& request) const;
    [[nodiscard]] bool is_shared(std::size_t index) const;  // It has the annotation @shared.
    [[nodiscard]] Vocabulary vocabulary(std::size_t index) const;

    // The same policies, except that case does not count in a comparison with one of these.
    [[nodiscard]] PolicySet ignoring_case(std::span<const Path> paths) const;
    // The same policies, except that an argument also equals what a server would convert it to, wherever that
    // can make a policy apply.
    [[nodiscard]] PolicySet converting_arguments() const;

private:
    [[nodiscard]] PolicySet with_each_condition(const std::function<void(Expr&)>& change) const;

    std::vector<std::shared_ptr<const Policy>> policies_;
};

}  // namespace cordon::cedar
