bridge = declare_dependency(
  link_with: static_library(
    'bridge', 'agent.cpp', 'connection.cpp', 'frame.cpp', 'gateway.cpp', 'mcp_endpoint.cpp', 'request.cpp',
    'routes.cpp', dependencies: [json, loop, boost]),
  dependencies: [json, loop])

programs += {'cordon-bridge': {'main': files('main.cpp', 'heartbeat.cpp'), 'needs': [bridge, wipe]}}
