// Every heap block is wiped as it is freed, so that no payload stays behind. wipe.cpp does that, and all
// executables but the watcher link it. This file has the settings that other code needs to know.
#pragma once

#include <cstddef>
#include <memory>

namespace cordon {

// A block of at least this size goes back to the kernel when it is freed. Smaller ones, which include a
// message of the default `limits.frame`, stay in the heap, since mapping them anew costs more than a call.
inline constexpr std::size_t large_block = 9 << 20;

// False only while DeleteUnwiped is at work.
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
