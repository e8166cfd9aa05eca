gate = executable('gate', 'sandbox/gate.cpp', include_directories: root, cpp_args: '-fno-exceptions',
                  link_args: '-s', override_options: 'b_sanitize=none')
# The assembler reads the program, so this empty header is what makes a rebuild follow it.
gate_built = custom_target(output: 'gate_built.hpp', input: gate, command: ['touch', '@OUTPUT@'])
# Static, so that it also runs in a Docker image that holds nothing else.
probe = executable('probe', 'selftest/probe.cpp', cpp_args: '-fno-exceptions', link_args: ['-static', '-s'],
                   pie: false, override_options: 'b_sanitize=none')
probe_built = custom_target(output: 'probe_built.hpp', input: probe, command: ['touch', '@OUTPUT@'])
presets_built = custom_target(output: 'presets_built.hpp', depfile: 'presets_built.d',
                              command: [find_program('setup/bundle'), '@SOURCE_ROOT@/config/presets', '@OUTPUT@',
                                        '@DEPFILE@'])

inspector_needs = [base, json, boost, fmt, sodium, dependency('CLI11', include_type: 'system'),
                   dependency('tomlplusplus', include_type: 'system')]
inspector = declare_dependency(
  link_with: static_library(
    'inspector', 'commands/check.cpp', 'commands/cli.cpp', 'commands/run.cpp', 'commands/runs.cpp',
    'config/config.cpp', 'config/exposure.cpp', 'config/servers.cpp', 'config/sinks.cpp', 'config/table.cpp',
    'config/values.cpp', 'docker/engine.cpp', 'docker/request.cpp', 'host.cpp', 'proc.cpp', 'process.cpp',
    'run/folder.cpp', 'run/privileges.cpp', 'run/rehearse.cpp', 'sandbox/cgroup.cpp', 'sandbox/listen.cpp',
    'sandbox/measure.cpp', 'sandbox/observe.cpp', 'sandbox/verifier.cpp',
    # No run depends on the rest.
    'scope/evidence.cpp', 'scope/scope.cpp', 'selftest/canaries.cpp', 'selftest/rig.cpp', 'selftest/selftest.cpp',
    'selftest/supervision.cpp', 'setup/edit.cpp', 'setup/import.cpp', 'setup/init.cpp', 'setup/pin.cpp',
    'setup/presets.cpp', presets_built, probe_built, dependencies: inspector_needs),
  dependencies: inspector_needs)

programs += {'cordon-inspector': {
  'main': files('main.cpp', 'docker/container.cpp', 'run/launch.cpp', 'run/supervise.cpp', 'sandbox/bubblewrap.cpp',
                'sandbox/cell.cpp', 'sandbox/layout.cpp', 'sandbox/syscalls.cpp'),
  'needs': [inspector, wipe, declare_dependency(sources: gate_built)]}}
