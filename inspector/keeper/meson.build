parts += {'inspector_keeper': files(
  'client.cpp',
  'command.cpp',
  'main.cpp',
  'privileges.cpp',
  'start.cpp',
  'token.cpp',
  'troubles.cpp',
)}
