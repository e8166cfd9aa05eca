parts += {'gatewayd_screen': files(
  'keys.cpp',
  'main.cpp',
  'modes.cpp',
  'notices.cpp',
  'overview.cpp',
  'panel.cpp',
  'screen.cpp',
  'output_filter.cpp',
)}
switched += 'gatewayd_screen'
needs += dependency('vterm', include_type: 'system')
