// How the heap treats payload. wipe.cpp, which all executables but the watcher link, enforces it.
#pragma once

#include <cstddef>
#include <memory>

namespace cordon {

// A block of this size goes back to the kernel when it is freed. Smaller ones, which include a message of the
// default `limits.frame`, stay for the next call: mapping them anew costs more than the call itself.
inline constexpr std::size_t large_block = 9 << 20;

inline thread_local bool wipes_freed_blocks = true;

// For an object that never holds payload, and that uses little of the memory that it asks for. Wiping that
// memory would make the kernel provide all of it.
struct DeleteUnwiped {
    template <class T>
    void operator()(T* object) const {
        wipes_freed_blocks = false;
        std::default_delete<T>()(object);
        wipes_freed_blocks = true;
    }
};

}  // namespace cordon
