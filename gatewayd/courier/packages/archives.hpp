// A Python index does not say what a package depends on. That is inside the package's file, which is read
// here as it passes, at any size and in fixed memory.
#pragma once

#include <zlib.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/packages/leads.hpp"

namespace cordon::packages {

// The most that is unpacked of one reply, and the largest listing that is read.
inline constexpr std::size_t max_unpacked = 128 << 20;

class Inflater {
public:
    enum class Wrapping : bool { none, gzip };
    using Taker = std::function<void(std::string_view)>;

    Inflater(Wrapping wrapping, Taker take);
    Inflater(const Inflater&) = delete;
    Inflater& operator=(const Inflater&) = delete;
    ~Inflater();

    // What follows the end, a fault or the limit is ignored.
    void feed(std::string_view bytes);

private:
    z_stream stream_{};
    Taker take_;
    bool over_;
};

class PythonFile {
public:
    // `name` ends in ".whl" or ".tar.gz". Any other is taken for the metadata itself.
    PythonFile(std::string_view name, Leads& leads);

    void feed(std::string_view bytes);

private:
    void find_metadata(std::string_view bytes);
    void read_metadata(std::string_view bytes);

    Leads& leads_;
    bool searching_;  // For a wheel's entry.
    std::string unsearched_, unread_;
    std::optional<Inflater> inflater_;
    std::size_t left_ = max_unpacked;  // Of metadata that is not compressed.
};

}  // namespace cordon::packages
