parts += {'inspector_supervise': files(
  'conclude.cpp',
  'output_file.cpp',
  'privileges.cpp',
  'receipt.cpp',
  'report.cpp',
  'supervise.cpp',
)}
switched += 'inspector_supervise'
