// Reads one HTTP/1.1 response as it arrives, with Boost.Beast.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/sys/buffer.hpp"

namespace cordon::courier {

struct Head {
    struct Field {
        std::string name, value;
    };

    int status = 0;
    std::vector<Field> fields;
};

class ResponseReader {
public:
    struct Listener {
        std::function<void(const Head&)> head;  // Not for an interim response.
        std::function<void(std::string_view)> content;
    };

    // The answers to HEAD and CONNECT are `bodiless`, whatever their fields say.
    ResponseReader(bool bodiless, Listener listener);
    ~ResponseReader();

    // Consumes what it can, up to the response's end. False if that is not HTTP, or is over a limit.
    [[nodiscard]] bool read(Buffer& input);
    // The peer has closed the connection, which is how some responses end.
    void read_end();

    [[nodiscard]] bool complete() const;
    [[nodiscard]] bool keep_alive() const;

private:
    class Parser;

    bool bodiless_;
    Listener listener_;
    std::unique_ptr<Parser> parser_;
};

}  // namespace cordon::courier
