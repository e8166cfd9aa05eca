# The assertions would link libstdc++, which every sandbox would then wait to load.
gate = executable('gate', 'gate.cpp', 'fitness.cpp', 'mover.cpp', include_directories: root, link_args: '-s',
                  cpp_args: ['-fno-exceptions', '-U_GLIBCXX_ASSERTIONS'], override_options: 'b_sanitize=none')
write_filter = executable('write-filter', 'write_filter.cpp', '../syscalls.cpp', '../../verify/proc.cpp',
                          dependencies: base)
filter = custom_target(output: 'filter.bpf', command: write_filter, capture: true)
# The assembler reads those two, so this empty header is what makes a rebuild follow them.
embedded = custom_target(output: 'built.hpp', input: [gate, filter], command: ['touch', '@OUTPUT@'])

parts += {'inspector_runtime_bubblewrap': [embedded, files(
  'bubblewrap.cpp',
  'cell.cpp',
  'layout.cpp',
  'measure.cpp',
  'owner.cpp',
  'stage.cpp',
  'system.cpp',
  'system_secrets.cpp',
)]}
switched += 'inspector_runtime_bubblewrap'
