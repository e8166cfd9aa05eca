parts += {'gatewayd_mcp': files(
  'client.cpp',
  'definition.cpp',
  'greeting.cpp',
  'stdio.cpp',
  'streamable.cpp',
)}
