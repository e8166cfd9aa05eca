#include "inspector/commands/outputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>
#include <vector>

#include "common/json/json.hpp"
#include "common/text/failure.hpp"
#include "inspector/config/named_files.hpp"

namespace cordon::inspector {
namespace {

bool is_same_file(int fd, const fs::path& path) {
    struct stat open{}, named{};
    return ::fstat(fd, &open) == 0 && ::stat(path.c_str(), &named) == 0 && S_ISREG(open.st_mode) &&
           open.st_dev == named.st_dev && open.st_ino == named.st_ino;
}

std::unique_ptr<OutputFile> open_output(const std::string& path, std::string_view flag, const Config& config,
                                        const Fd& input) {
    if (is_same_file(input.get(), path))
        reject("{}: {} would overwrite the input; name another file", path, flag);
    for (const auto& [kept, kind, what] : named_files(config)) {
        std::error_code missing;
        if (fs::is_regular_file(path, missing) && fs::equivalent(path, kept, missing))
            reject("{}: {} would overwrite {}; name another file", path, flag, what);
    }
    return std::make_unique<OutputFile>(path, flag);
}

bool holds_a_report(const std::string& path) {
    constexpr std::size_t largest_report = 1 << 20;
    std::error_code missing;
    if (!fs::is_regular_file(path, missing)) return false;
    const auto earlier = json::parse(read_file(AT_FDCWD, path, largest_report).value_or(""));
    return earlier && (*earlier)["ending"].is_string();
}

}  // namespace

Outputs open_outputs(const RunOptions& options, const Config& config, const Fd& input) {
    Outputs outputs;
    if (!options.output.empty() && options.output != "-")
        outputs.result = open_output(options.output, "--output", config, input);
    if (options.report.empty()) return outputs;
    const bool shared =
        outputs.result && !outputs.result->draft().empty()
            ? final_path(options.output) == final_path(options.report)
            : is_same_file(outputs.result ? outputs.result->file.get() : STDOUT_FILENO, options.report);
    if (shared) reject("{}: --report would overwrite the result; name another file", options.report);
    outputs.report = open_output(options.report, "--report", config, input);
    return outputs;
}

void supersede_report(const RunOptions& options, Ending ending) {
    std::error_code missing;
    const bool is_input = options.input.empty() || options.input == "-"
                              ? is_same_file(STDIN_FILENO, options.report)
                              : fs::equivalent(options.input, options.report, missing);
    if (is_input || !holds_a_report(options.report)) return;
    const json::Object report{
        {"format", 1}, {"ending", info(ending).word}, {"exit_code", info(ending).exit_code}};
    OutputFile file(options.report, "--report");
    if (file.finish(write_all(file.file.get(), json::dump(report) + '\n')) == OutputFile::Fate::placed)
        return;
    // A full disk must not leave the earlier report to be believed.
    if (::unlink(options.report.c_str()) != 0)
        reject("{}: {}; name a writable file with --report", options.report, last_error());
}

}  // namespace cordon::inspector
