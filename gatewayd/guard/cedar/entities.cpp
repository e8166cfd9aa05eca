#include "gatewayd/guard/cedar/entities.hpp"

#include <set>
#include <utility>

namespace cordon::cedar {

bool Entities::add(const EntityId& id, Entity entity) {
    return known_.emplace(id, std::move(entity)).second;
}

const Entity* Entities::find(const EntityId& id) const {
    const auto found = known_.find(id);
    return found != known_.end() ? &found->second : nullptr;
}

std::vector<const EntityId*> Entities::ancestors(const EntityId& id) const {
    std::vector<const EntityId*> found;
    std::set<EntityId> seen;
    const EntityId* child = &id;
    for (std::size_t visited = 0;; child = found[visited++]) {
        if (const Entity* entity = find(*child)) {
            for (const EntityId& parent : entity->parents) {
                if (seen.insert(parent).second) found.push_back(&parent);
            }
        }
        if (visited == found.size()) return found;
    }
}

}  // namespace cordon::cedar
