// In place of the command table: `cordon run CONFIG --input FILE`, and nothing else.
#include <string>
#include <vector>

#include "common/text/failure.hpp"
#include "inspector/cli/cli.hpp"
#include "inspector/commands/run.hpp"

namespace cordon::inspector {

int dispatch(int argc, char** argv) {
    const std::vector<std::string> words(argv, argv + argc);
    if (words.size() != 5 || words[1] != "run" || words[3] != "--input")
        reject("usage: cordon run CONFIG --input FILE");
    return run_command({.config = words[2], .input = words[4]}, {});
}

}  // namespace cordon::inspector
