// cordon-fuzz: lists the targets.
// cordon-fuzz --target=NAME [--seeds=FOLDER] [libFuzzer's arguments]: runs one, after writing its seeds
// there.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <tuple>

#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

struct Entry {
    void (*check)(std::string_view);
    Seeds (*seeds)();
};

std::map<std::string_view, Entry>& targets() {
    static std::map<std::string_view, Entry> all;
    return all;
}

Entry chosen{};

}  // namespace

Target::Target(std::string_view name, void (*check)(std::string_view), Seeds (*seeds)()) noexcept {
    targets()[name] = {check, seeds};
}

void broken(const char* property, const char* file, int line) {
    std::ignore = std::fprintf(stderr, "%s:%d: property broken: %s\n", file, line, property);
    std::abort();
}

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
    std::string seed_folder;
    for (const std::string_view argument : std::span(*argv, *argc)) {
        const std::string_view value = argument.substr(argument.find('=') + 1);
        if (argument.starts_with("--target=") && targets().contains(value)) chosen = targets()[value];
        if (argument.starts_with("--seeds=")) seed_folder = value;
    }
    if (chosen.check == nullptr) {
        for (const auto& [name, entry] : targets()) std::puts(std::string(name).c_str());
        std::exit(*argc == 1 ? 0 : 2);
    }
    if (seed_folder.empty()) return 0;
    for (int number = 0; const std::string& seed : chosen.seeds()) {
        HOLDS(std::ofstream(seed_folder + "/seed-" + std::to_string(++number)) << seed);
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    chosen.check({reinterpret_cast<const char*>(data), size});
    return 0;
}

}  // namespace cordon::fuzz
