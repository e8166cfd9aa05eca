// Our side of the differential test in tests/cedar: a case on each line in, a verdict on each line out.
#include <iostream>

#include "tests/unit/cedar/cases.hpp"
#include "tests/unit/cedar/entity_json.hpp"

int main() {
    std::ios::sync_with_stdio(false);
    for (std::string line; std::getline(std::cin, line);) {
        const auto item = cordon::json::parse(line).value();
        const auto entities = cordon::cedar::load_entities(item["entities"]).value();
        cordon::cedar::PolicySet policies;
        if (policies.add(item["policies"]["staticPolicies"].string())) {
            std::cout << cedar_cases::verdict(policies, cedar_cases::read_request(item), entities) << '\n';
        } else {
            std::cout << "refused\n";
        }
    }
}
