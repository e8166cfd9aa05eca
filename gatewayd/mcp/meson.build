parts += {'gatewayd_mcp': files(
  'client.cpp',
  'closed_schema.cpp',
  'definition.cpp',
  'greeting.cpp',
  'stdio.cpp',
  'streamable.cpp',
)}
