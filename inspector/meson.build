gate = executable('gate', 'sandbox/gate.cpp', include_directories: root, cpp_args: '-fno-exceptions',
                  link_args: '-s', override_options: 'b_sanitize=none')
# The assembler reads the program, so this empty header is what makes a rebuild follow it.
gate_built = custom_target(output: 'gate_built.hpp', input: gate, command: ['touch', '@OUTPUT@'])

inspector_needs = [base, json, boost, fmt, sodium, dependency('CLI11', include_type: 'system'),
                   dependency('tomlplusplus', include_type: 'system')]
inspector = declare_dependency(
  link_with: static_library(
    'inspector', 'commands/check.cpp', 'commands/cli.cpp', 'commands/run.cpp', 'commands/runs.cpp',
    'config/config.cpp', 'config/exposure.cpp', 'config/servers.cpp', 'config/sinks.cpp', 'config/table.cpp',
    'config/values.cpp', 'docker/engine.cpp', 'docker/request.cpp', 'host.cpp', 'proc.cpp', 'process.cpp',
    'run/folder.cpp', 'run/privileges.cpp', 'run/rehearse.cpp', 'sandbox/cgroup.cpp', 'sandbox/listen.cpp',
    'sandbox/measure.cpp', 'sandbox/observe.cpp', 'sandbox/verifier.cpp', dependencies: inspector_needs),
  dependencies: inspector_needs)

programs += {'cordon-inspector': {
  'main': files('main.cpp', 'docker/container.cpp', 'run/launch.cpp', 'run/supervise.cpp', 'sandbox/bubblewrap.cpp',
                'sandbox/cell.cpp', 'sandbox/layout.cpp', 'sandbox/syscalls.cpp'),
  'needs': [inspector, wipe, declare_dependency(sources: gate_built)]}}
