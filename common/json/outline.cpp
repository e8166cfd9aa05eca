// Reads an outline. parse.cpp makes it, with the same checks as a tree.
#include "common/json/outline.hpp"

#include "common/sys/pace.hpp"

namespace cordon::json {

Node Node::at(std::uint32_t index) const {
    Node other = *this;
    other.index_ = index;
    return other;
}

std::string_view Node::text() const {
    if (document_ == nullptr) return "null";
    const Outline::Entry& entry = document_->entries[index_];
    return document_->text.substr(entry.begin, entry.end - entry.begin);
}

std::string_view Node::string(std::string& room) const {
    if (!is_string()) return {};
    const std::string_view quoted = text();
    if (!quoted.contains('\\')) return quoted.substr(1, quoted.size() - 2);
    room = parse(quoted).value().string();
    return room;
}

std::string Node::string() const {
    std::string room;
    return std::string(string(room));
}

Node Node::first() const {
    if (!is_array() && !is_object()) return {};
    const auto& entries = document_->entries;
    if (index_ + 1 == entries.size() || entries[index_ + 1].begin >= entries[index_].end) return {};
    return at(index_ + (is_object() ? 2 : 1));
}

Node Node::next() const {
    pace();
    const std::uint32_t following = document_ != nullptr ? document_->entries[index_].next : 0;
    return following != 0 ? at(following) : Node();
}

Node Node::operator[](std::string_view name) const {
    Node value = is_object() ? first() : Node();
    while (value && value.key() != name) value = value.next();
    return value;
}

}  // namespace cordon::json
