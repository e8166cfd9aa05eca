#pragma once

#include <string>
#include <vector>

namespace cordon::dialer {

// Arguments: "dialer", then the "host:port" of each channel. With "/N" after it, only addresses in those
// Scopes are used. With "?" before it, the name is not looked up until the first request.
int dialer_main(const std::vector<std::string>& args);

}  // namespace cordon::dialer
