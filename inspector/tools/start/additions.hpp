// start.toml and --config: what the user adds to the configuration that `cordon start` composes.
#pragma once

#include "common/text/failure.hpp"
#include "inspector/tools/profile/document.hpp"

namespace cordon::inspector::start {

class Additions {
public:
    // `config` may be empty.
    explicit Additions(const std::string& config);

    // With every path made whole, so that it means the same wherever the result is saved.
    [[nodiscard]] const json::Value& tree() const { return tree_; }
    [[nodiscard]] const std::vector<fs::path>& files() const { return paths_; }

    // The same failure, at the line of the user's file if the key is from there.
    [[nodiscard]] Failure locate(Failure failure, std::string_view composed_name) const;

private:
    void add(const fs::path& file);

    std::vector<Table> tables_;
    std::vector<fs::path> paths_;
    json::Value tree_;
};

// Tables are merged, the lists that hide files or add rules grow, and any other value is replaced.
void add_over(json::Value& config, const json::Value& added);

// Makes whole each relative path in a part of a configuration.
void settle_paths(json::Value& config, const fs::path& folder);

[[nodiscard]] bool names_a_key(const json::Value& model);

[[nodiscard]] fs::path start_file();

}  // namespace cordon::inspector::start
