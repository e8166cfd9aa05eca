parts += {'inspector_tools_check': files(
  'baseline.cpp',
  'bypasses.cpp',
  'check.cpp',
  'checklist.cpp',
  'flows.cpp',
  'hidden.cpp',
  'host.cpp',
  'http.cpp',
  'servers.cpp',
  'trust.cpp',
  'workspace.cpp',
)}
