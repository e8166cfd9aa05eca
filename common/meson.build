# Separate libraries, so that each executable links only the ones that it uses.
base = declare_dependency(
  link_with: static_library('base', 'sys/confine.cpp', 'sys/fd.cpp', 'sys/filter.cpp', 'sys/kill.cpp', 'sys/pace.cpp',
                            'protocol/control.cpp', 'protocol/plan.cpp', 'text/printable.cpp',
                            include_directories: root, dependencies: [libcap, seccomp]),
  include_directories: root, dependencies: [libcap, seccomp])

http_rules = declare_dependency(
  link_with: static_library('http_rules', 'http/headers.cpp', 'http/rule.cpp', 'http/target.cpp',
                            dependencies: base))

json = declare_dependency(
  link_with: static_library('json', 'json/json.cpp', 'json/outline.cpp', 'json/parse.cpp', 'json/strings.cpp',
                            'json/unique_keys.cpp',
                            dependencies: [base, simdjson]),
  dependencies: [base, simdjson])

loop = declare_dependency(
  link_with: static_library('loop', 'sys/loop.cpp', dependencies: [base, libuv]), dependencies: [base, libuv])

suggest = declare_dependency(link_with: static_library('suggest', 'text/suggest.cpp', dependencies: [json, fmt]))

wipe = declare_dependency(link_whole: static_library('wipe', 'sys/wipe.cpp', cpp_args: '-fno-builtin',
                                                     include_directories: root))

trees = declare_dependency(
  link_with: static_library('trees', 'files/patterns.cpp', 'files/records.cpp', 'files/tree.cpp',
                            dependencies: base),
  dependencies: base)

leads = declare_dependency(
  link_with: static_library('leads', 'packages/leads.cpp', dependencies: [trees, http_rules]),
  dependencies: [trees, http_rules])
