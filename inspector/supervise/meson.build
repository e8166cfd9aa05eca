parts += {'inspector_supervise': files(
  'conclude.cpp',
  'privileges.cpp',
  'receipt.cpp',
  'report.cpp',
  'supervise.cpp',
)}
switched += files('receipt.cpp', 'supervise.cpp')
