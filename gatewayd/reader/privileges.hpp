#pragma once

#include <string>

#include "gatewayd/reader/stored.hpp"

namespace cordon::reader {

// The filter is compiled once, since a search enters it in thousands of readers.
class Confinement {
public:
    explicit Confinement(Access access);

    void enter() const;

private:
    std::string program_;
};

}  // namespace cordon::reader
