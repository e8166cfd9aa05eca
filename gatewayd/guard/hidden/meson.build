parts += {'gatewayd_guard_hidden': files(
  'definitions.cpp',
  'handles.cpp',
  'own_tools.cpp',
  'passing.cpp',
  'prompt.cpp',
  'hider.cpp',
)}
switched += 'gatewayd_guard_hidden'
