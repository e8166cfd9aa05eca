subdir('cedar')
subdir('model')

# libcurl is loaded at run time, so only its headers are needed here.
gatewayd_needs = [cedar, model, json, loop, fmt, sodium, sqlite, dependency('dl'),
                  dependency('libcurl', version: '>=7.85').partial_dependency(compile_args: true, includes: true)]
gatewayd = declare_dependency(
  link_with: static_library(
    'gatewayd', 'audit/log.cpp', 'audit/review.cpp', 'catalog.cpp', 'control_socket.cpp', 'http.cpp',
    'mcp/client.cpp', 'mcp/definition.cpp', 'mcp/stdio.cpp', 'mcp/streamable.cpp', 'models.cpp',
    'operator_io.cpp', 'policy.cpp', 'privileges.cpp', 'replies.cpp', 'route.cpp', 'run.cpp', 'session.cpp',
    'telemetry.cpp', 'tools.cpp', dependencies: gatewayd_needs),
  dependencies: gatewayd_needs)

programs += {'cordon-gatewayd': {'main': files('main.cpp', 'guard.cpp'), 'needs': [gatewayd, wipe]}}
