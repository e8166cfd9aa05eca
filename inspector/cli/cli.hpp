// The command line. Outside inspector/tools/, only this folder knows that the tools exist.
#pragma once

namespace cordon::inspector {

// Parses the arguments and runs the command that they name.
int dispatch(int argc, char** argv);

}  // namespace cordon::inspector
