# The four again, with the switches of common/sys/mutation.hpp compiled in. Never installed.
switches = ['-DCORDON_MUTANT', '-O0', '-U_FORTIFY_SOURCE']
extras = {'gatewayd': files('hostile_courier.cpp')}
foreach name, program : programs
  libraries = []
  foreach part, sources : program['parts']
    if part in program['switched']
      libraries += static_library(part, sources, dependencies: program['needs'], cpp_args: switches)
    else
      libraries += library_of[part]
    endif
  endforeach
  executable('cordon-' + name, program['main'], extras.get(name, []), link_with: libraries,
             dependencies: [program['needs'], heap[name]], cpp_args: '-DCORDON_MUTANT')
endforeach
