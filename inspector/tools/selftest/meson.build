# Static, so that it also runs in a Docker image that holds nothing else.
probe = executable('probe', 'probe.cpp', cpp_args: '-fno-exceptions', link_args: ['-static', '-s'], pie: false,
                   override_options: 'b_sanitize=none')
probe_built = custom_target(output: 'probe_built.hpp', input: probe, command: ['touch', '@OUTPUT@'])

parts += {'inspector_tools_selftest': [probe_built, files(
  'canaries.cpp',
  'rig.cpp',
  'selftest.cpp',
  'supervision.cpp',
  'traces.cpp',
)]}
