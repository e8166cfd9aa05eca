// Wipes every heap block as it is released. Replacing free and realloc reaches the copies that
// simdjson and the TLS library make, as well as ours. Linked by all but the watcher.
#include "common/sys/wipe.hpp"

#include <malloc.h>

#include <cstdlib>
#include <cstring>

#ifndef __SANITIZE_ADDRESS__  // The sanitizer brings its own heap.

extern "C" void __libc_free(void* block) noexcept;

extern "C" void free(void* block) noexcept {
    if (block == nullptr) return;
    // The size comes from the heap, not from the compiler's idea of the object.
    if (cordon::wipes_freed_blocks) std::memset(block, 0, malloc_usable_size(block));
    __libc_free(block);
}

extern "C" void* realloc(void* block, std::size_t size) noexcept {
    const std::size_t old_size = malloc_usable_size(block);
    if (block != nullptr && size <= old_size) return block;
    void* larger = std::malloc(size);
    if (larger != nullptr && block != nullptr) {
        std::memcpy(larger, block, old_size);
        free(block);
    }
    return larger;
}

namespace {

[[gnu::constructor]] void choose_which_blocks_stay() {
    mallopt(M_MMAP_THRESHOLD, cordon::large_block);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

}  // namespace

#endif
