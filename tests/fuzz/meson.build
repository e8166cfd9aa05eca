executable(
  'cordon-fuzz', 'main.cpp', 'agent_output.cpp', 'cedar.cpp', 'config.cpp', 'control.cpp', 'docker_engine.cpp',
  'http_rules.cpp', 'json.cpp', 'lease.cpp', 'loopback.cpp', 'mcp_client.cpp', 'model_filter.cpp',
  'git_output.cpp', 'index.cpp', 'organisation.cpp', 'plan.cpp', 'replay.cpp', 'secret_role.cpp',
  'hidden.cpp', 'oauth.cpp', 'packages.cpp', 'panel.cpp', 'replies.cpp', 'secrets.cpp', 'stored.cpp', 'user_files.cpp',
  'ports.cpp', 'proc.cpp', 'remote.cpp', 'roles.cpp', 'screen.cpp', 'session.cpp', 'sse.cpp', 'terminal.cpp', 'workspace.cpp',
  dependencies: [code['bridge'], code['gatewayd'], code['inspector']], link_args: '-fsanitize=fuzzer')
