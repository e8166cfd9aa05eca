needs += [dependency('libssl', version: '>=3'), dependency('libcrypto')]
parts += {'bridge_loopback': files(
  'authority.cpp',
  'channel.cpp',
  'connection.cpp',
  'dns.cpp',
  'sink_hosts.cpp',
  'listener.cpp',
  'mcp_endpoint.cpp',
  'mcp_exchange.cpp',
  'mcp_wrapping.cpp',
  'model_list.cpp',
  'request.cpp',
  'routes.cpp',
  'tls.cpp',
)}
