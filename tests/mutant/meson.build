# The four again, with the switches of common/sys/mutation.hpp compiled in. Never installed.
# The linker takes these objects in place of their namesakes in the libraries.
foreach name, program : programs
  executable('cordon-' + name, program['switched'], dependencies: [code[name], heap[name]],
             cpp_args: '-DCORDON_MUTANT')
endforeach
