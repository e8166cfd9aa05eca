// Lists of fields that may hold any byte but NUL, as a file's name may. A record is the number of its fields
// and then the fields, each ended by a NUL. Its first field says what it is.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon {

using Record = std::vector<std::string>;

void append_record(std::string& text, const Record& record);
// Nothing unless all of it is well formed. No record is empty.
[[nodiscard]] std::optional<std::vector<Record>> parse_records(std::string_view text);

}  // namespace cordon
