# The four again, with the switches of common/mutation.hpp compiled in. Never installed.
foreach name, program : programs
  executable(name, program['main'], dependencies: program['needs'], cpp_args: '-DCORDON_MUTANT')
endforeach
