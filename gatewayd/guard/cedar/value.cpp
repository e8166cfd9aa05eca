#include "gatewayd/guard/cedar/value.hpp"

#include <algorithm>

#include "common/sys/pace.hpp"

namespace cordon::cedar {

Value::Value() : Value(Record{}) {}
Value::Value(std::string text)
    : kind_(Kind::string), data_(std::make_shared<const std::string>(std::move(text))) {}
Value::Value(EntityId entity)
    : kind_(Kind::entity), data_(std::make_shared<const EntityId>(std::move(entity))) {}
Value::Value(const Ip& ip) : kind_(Kind::ip), data_(std::make_shared<const Ip>(ip)) {}

Value::Value(Set elements) : kind_(Kind::set) {
    std::sort(elements.begin(), elements.end());
    elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
    data_ = std::make_shared<const Set>(std::move(elements));
}

Value::Value(Record members) : kind_(Kind::record) {
    // Sorting pointers spares moving the keys about, and their order settles ties.
    std::vector<Record::value_type*> order;
    order.reserve(members.size());
    for (auto& member : members) order.push_back(&member);
    std::sort(order.begin(), order.end(), [](const auto* left, const auto* right) {
        const int by_key = left->first.compare(right->first);
        return by_key != 0 ? by_key < 0 : left < right;
    });
    Record sorted;
    sorted.reserve(members.size());
    for (auto* member : order) {
        if (sorted.empty() || sorted.back().first != member->first) sorted.push_back(std::move(*member));
    }
    data_ = std::make_shared<const Record>(std::move(sorted));
}

Value Value::from_digits(std::string digits) {
    Value value(std::move(digits));
    value.was_number_ = true;
    return value;
}

bool Value::contains(const Value& element) const {
    return std::binary_search(set().begin(), set().end(), element);
}

const Value* Value::find(std::string_view key) const {
    const Record& members = record();
    const auto found = std::partition_point(members.begin(), members.end(),
                                            [key](const auto& member) { return member.first < key; });
    return found != members.end() && found->first == key ? &found->second : nullptr;
}

std::strong_ordering Value::operator<=>(const Value& other) const {
    pace();
    if (kind_ != other.kind_) return kind_ <=> other.kind_;
    switch (kind_) {
        case Kind::string: return string() <=> other.string();
        case Kind::entity: return entity() <=> other.entity();
        case Kind::ip: return ip() <=> other.ip();
        case Kind::set: return set() <=> other.set();
        case Kind::record: return record() <=> other.record();
        default: return number() <=> other.number();
    }
}

Value from_untrusted(const json::Value& value) {
    pace();
    if (value.is_string()) return make_string(std::string(value.string()));
    if (value.is_bool()) return make_bool(value.is_true());
    if (value.is_number()) {
        const auto integer = value.integer();
        return integer ? make_long(*integer) : Value::from_digits(std::string(value.digits()));
    }
    if (value.is_array()) {
        Set elements;
        elements.reserve(value.array().size());
        for (const json::Value& element : value.array()) {
            if (!element.is_null()) elements.push_back(from_untrusted(element));
        }
        return Value(std::move(elements));
    }
    Record members;
    members.reserve(value.object().size());
    for (const auto& [key, member] : value.object()) {
        if (!member.is_null()) members.emplace_back(key, from_untrusted(member));
    }
    return make_record(std::move(members));
}

}  // namespace cordon::cedar
