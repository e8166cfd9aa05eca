#include "inspector/state/moment.hpp"

#include <charconv>
#include <ctime>
#include <string>

namespace cordon::inspector {

std::optional<Moment> parse_utc(std::string_view text) {
    // Otherwise strptime would read 01-03-26 as a day of the year 1.
    if (text.find('-') != 4) return std::nullopt;
    const std::string whole(text.ends_with('Z') ? text.substr(0, text.size() - 1) : text);
    for (const char* format :
         {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
        std::tm utc{};
        const char* rest = ::strptime(whole.c_str(), format, &utc);
        if (rest == nullptr) continue;
        double fraction = 0;
        if (*rest == '.')
            rest = std::from_chars(rest, whole.data() + whole.size(), fraction, std::chars_format::fixed).ptr;
        const int day = utc.tm_mday;
        const std::chrono::seconds seconds(::timegm(&utc));
        // timegm turns 30 February into a day of March.
        if (*rest != '\0' || utc.tm_mday != day) return std::nullopt;
        return Moment(seconds +
                      std::chrono::round<Moment::duration>(std::chrono::duration<double>(fraction)));
    }
    return std::nullopt;
}

}  // namespace cordon::inspector
