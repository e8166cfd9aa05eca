# Separate libraries, so that each executable links only the ones that it uses.
base = declare_dependency(
  link_with: static_library('base', 'confine.cpp', 'control.cpp', 'fd.cpp', 'filter.cpp', 'kill.cpp', 'plan.cpp',
                            'terminal.cpp', include_directories: root, dependencies: [libcap, seccomp]),
  include_directories: root, dependencies: [libcap, seccomp])

json = declare_dependency(
  link_with: static_library('json', 'json.cpp', 'json_parse.cpp', include_directories: root,
                            dependencies: simdjson),
  include_directories: root, dependencies: simdjson)

loop = declare_dependency(
  link_with: static_library('loop', 'loop.cpp', dependencies: [base, libuv]), dependencies: [base, libuv])

wipe = declare_dependency(link_whole: static_library('wipe', 'wipe.cpp', cpp_args: '-fno-builtin'))
