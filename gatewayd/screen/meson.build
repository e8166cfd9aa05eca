parts += {'gatewayd_screen': files(
  'keys.cpp',
  'main.cpp',
  'modes.cpp',
  'notices.cpp',
  'overview.cpp',
  'panel.cpp',
  'relay.cpp',
  'sieve.cpp',
)}
switched += 'gatewayd_screen'
needs += dependency('vterm', include_type: 'system')
