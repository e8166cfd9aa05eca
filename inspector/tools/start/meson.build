parts += {'inspector_tools_start': files(
  'additions.cpp',
  'compose.cpp',
  'credential_looks.cpp',
  'installation.cpp',
  'registries.cpp',
  'route.cpp',
  'secret.cpp',
  'servers.cpp',
  'settings.cpp',
  'start.cpp',
  'toolchains.cpp',
  'views.cpp',
)}
