#pragma once

#include "common/protocol/plan.hpp"

namespace cordon::http {

// Where the agent finds a sink.
inline std::string loopback_url(const HttpSink& sink) {
    return "http://127.0.0.1:" + std::to_string(loopback_port) + "/http/" + sink.sink.alias;
}

}  // namespace cordon::http
