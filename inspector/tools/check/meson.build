parts += {'inspector_tools_check': files(
  'baseline.cpp',
  'check.cpp',
  'checklist.cpp',
  'flows.cpp',
  'hidden.cpp',
  'host.cpp',
  'http.cpp',
  'servers.cpp',
  'side_doors.cpp',
  'trust.cpp',
  'workspace.cpp',
)}
