// `cordon audit show` and `cordon audit verify`. Both return the exit code.
#pragma once

#include <string>

namespace cordon::audit {

struct Review {
    std::string folder;
    bool json = false;
    bool live = false;  // Its inspector is still running.
    std::string head;   // From --head; empty to trust report.json.
};

int show(const Review& review);
int verify(const Review& review);

}  // namespace cordon::audit
