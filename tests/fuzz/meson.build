executable(
  'cordon-fuzz', 'main.cpp', 'agent_output.cpp', 'cedar.cpp', 'config.cpp', 'json.cpp', 'lease.cpp', 'loopback.cpp',
  'mcp_client.cpp', 'model_filter.cpp', 'plan.cpp', 'proc.cpp', 'session.cpp', 'sse.cpp', 'terminal.cpp',
  '../../gatewayd/guard.cpp', dependencies: [bridge, gatewayd, inspector], link_args: '-fsanitize=fuzzer')
