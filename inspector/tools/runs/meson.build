parts += {'inspector_tools_runs': files(
  'audit.cpp',
  'collector_link.cpp',
  'export.cpp',
  'keygen.cpp',
  'prune.cpp',
  'reap.cpp',
  'replay.cpp',
  'runs.cpp',
  'times.cpp',
)}
