// Places a file of the build folder in the inspector. Use once for each name, at global scope.
#pragma once

#include <string_view>

#define CORDON_EMBED(name, file)                                                                        \
    asm(".pushsection .rodata\n" #name "_begin:\n.incbin \"" file "\"\n" #name "_end:\n.popsection\n"); \
    extern "C" [[gnu::visibility("hidden")]] const char name##_begin[], name##_end[];                   \
    static std::string_view name() {                                                                    \
        return {name##_begin, name##_end};                                                              \
    }
