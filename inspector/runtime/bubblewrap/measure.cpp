#include "inspector/runtime/bubblewrap/measure.hpp"

#include <fcntl.h>

#include <span>

#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_measured = 1 << 30;

void copy_and_hash(Measured& measured, const std::string& name) {
    const Fd file(::open(measured.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    measured.copy = make_memory_file();
    Sha256 hash;
    std::string block(64 << 10, '\0');
    std::size_t total = 0;
    for (ssize_t got = 0; (got = file ? ::read(file.get(), block.data(), block.size()) : -1) != 0;) {
        if (got < 0)
            refuse("server {}: cannot read {}: {}; make it readable", name, measured.path.string(),
                   last_error());
        const std::string_view bytes(block.data(), got);
        total += bytes.size();
        if (total > max_measured) refuse("server {}: a measured file is at most 1 GiB", name);
        hash.add(bytes);
        must(write_all(measured.copy.get(), bytes) ? 0 : -1, "copy a measured file");
    }
    must(::fcntl(measured.copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK),
         "seal a measured file");
    measured.sha256 = hash.hex();
}

}  // namespace

Measured measure(const StdioServer& server, const std::string& name) {
    const Program& program = server.program;
    const std::string& command = program.command[0];
    const fs::path executable = command.contains('/') ? (program.workdir / command).lexically_normal()
                                                      : find_program(command, program.env.at("PATH").text);
    if (executable.empty())
        refuse("server {}: {} is not on its PATH; give the program's whole path", name, command);
    const fs::path named = server.measure.empty() ? executable : server.measure;

    std::error_code error;
    Measured measured{
        .path = fs::canonical(named, error), .executable = executable, .arguments = program.command};
    if (error || !fs::is_regular_file(measured.path)) {
        refuse("server {}: {} is not a file; correct its command or measure key", name, named.string());
    }
    const auto is_measured = [&](const fs::path& path) {
        return fs::canonical(path, error) == measured.path;
    };
    if (is_measured(executable)) measured.executable = measured.path;
    for (std::string& argument : std::span(measured.arguments).subspan(1)) {
        if (is_measured(program.workdir / argument)) argument = measured.path;
    }
    if (!server.unmeasured) copy_and_hash(measured, name);
    return measured;
}

}  // namespace cordon::inspector
