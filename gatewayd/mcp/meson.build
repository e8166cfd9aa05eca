parts += {'gatewayd_mcp': files(
  'client.cpp',
  'client_calls.cpp',
  'closed_schema.cpp',
  'definition.cpp',
  'greeting.cpp',
  'stdio.cpp',
  'streamable.cpp',
  'uri.cpp',
)}
