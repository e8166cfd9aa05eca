parts += {'inspector_supervise': files(
  'conclude.cpp',
  'privileges.cpp',
  'report.cpp',
  'supervise.cpp',
)}
switched += files('supervise.cpp')
