// What is known about entities: their attributes, tags and parents.
#pragma once

#include <map>
#include <vector>

#include "gatewayd/guard/cedar/value.hpp"

namespace cordon::cedar {

struct Entity {
    Value attributes, tags;  // Records.
    std::vector<EntityId> parents;
};

class Entities {
public:
    // False if there is one with that id already.
    [[nodiscard]] bool add(const EntityId& id, Entity entity);

    [[nodiscard]] const Entity* find(const EntityId& id) const;
    // Every entity that parents lead to, each once.
    [[nodiscard]] std::vector<const EntityId*> ancestors(const EntityId& id) const;

private:
    std::map<EntityId, Entity> known_;
};

}  // namespace cordon::cedar
