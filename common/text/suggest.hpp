#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon {

using Words = std::vector<std::string_view>;

// `did you mean "x"?`, or the list of words if none is near.
[[nodiscard]] std::string suggest(std::string_view word, const Words& words);

// In lower case and without punctuation, so that "sendMail" and "send_mail" are the same.
[[nodiscard]] std::string bare_name(std::string_view name);
// Whether their bare names are at most `slips` apart. A slip is a letter added, lost, changed or swapped with
// the next, and each takes a name of four letters: "cc" is not near "bcc".
[[nodiscard]] bool is_near_spelling(std::string_view name, std::string_view other, std::size_t slips);

}  // namespace cordon
