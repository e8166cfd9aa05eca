# The assertions would link libstdc++, which every sandbox would then wait to load.
gate = executable('gate', 'gate.cpp', 'fitness.cpp', include_directories: root, link_args: '-s',
                  cpp_args: ['-fno-exceptions', '-U_GLIBCXX_ASSERTIONS'], override_options: 'b_sanitize=none')
# The assembler reads the program, so this empty header is what makes a rebuild follow it.
gate_built = custom_target(output: 'gate_built.hpp', input: gate, command: ['touch', '@OUTPUT@'])

parts += {'inspector_runtime_bubblewrap': [gate_built, files(
  'bubblewrap.cpp',
  'cell.cpp',
  'layout.cpp',
  'measure.cpp',
  'owner.cpp',
  'stage.cpp',
  'system.cpp',
  'workspace.cpp',
  'workspace_layers.cpp',
)]}
switched += 'inspector_runtime_bubblewrap'
