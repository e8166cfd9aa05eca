// What is known about entities: their attributes, tags and parents.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/json/json.hpp"
#include "gatewayd/guard/cedar/value.hpp"

namespace cordon::cedar {

struct Entity {
    Value attributes, tags;  // Records.
    std::vector<EntityId> parents;
};

class Entities {
public:
    // Reads Cedar's entity JSON, which must be trusted; gives nothing if it is malformed.
    [[nodiscard]] static std::optional<Entities> load(const json::Value& list);

    [[nodiscard]] const Entity* find(const EntityId& id) const;
    // Every entity that parents lead to, each once.
    [[nodiscard]] std::vector<const EntityId*> ancestors(const EntityId& id) const;

private:
    std::map<EntityId, Entity> known_;
};

// Cedar's own JSON form of a value, in which `__entity` and `__extn` make typed values.
// Never for anything that an agent or a tool wrote: that is what from_untrusted is for.
[[nodiscard]] std::optional<Value> from_trusted(const json::Value& value);

}  // namespace cordon::cedar
