// JSON, laid out as YAML. Every string is quoted or a literal block, so none can be read as anything else.
#include <ranges>
#include <utility>

#include "common/text/printable.hpp"
#include "inspector/tools/kube/objects.hpp"

namespace cordon::inspector::kube {
namespace {

bool is_nested(const json::Value& value) {
    return !value.array().empty() || !value.object().empty();
}

void write_scalar(std::string& out, const json::Value& value, const std::string& indent) {
    std::string_view text = value.string();
    if (!text.ends_with('\n') || visible(text) != text) {
        out.append(visible(json::dump(value))).append("\n");
        return;
    }
    // Indented by two, whatever its first line starts with; its last line breaks are kept.
    out.append("|2+\n");
    text.remove_suffix(1);
    for (const auto line : std::views::split(text, '\n'))
        out.append(indent).append(std::string_view(line)).append("\n");
}

// The first line's indent has been written.
void write_value(std::string& out, const json::Value& value, const std::string& indent) {
    if (!is_nested(value)) return write_scalar(out, value, indent);
    const std::string deeper = indent + "  ";
    std::string_view start;
    for (const json::Value& item : value.array()) {
        out.append(std::exchange(start, indent)).append("- ");
        write_value(out, item, deeper);
    }
    for (const auto& [key, item] : value.object()) {
        out.append(std::exchange(start, indent)).append(key);
        out.append(is_nested(item) ? ":\n" + deeper : ": ");
        write_value(out, item, deeper);
    }
}

}  // namespace

std::string to_yaml(const json::Value& object) {
    std::string out = "---\n";
    write_value(out, object, "");
    return out;
}

}  // namespace cordon::inspector::kube
