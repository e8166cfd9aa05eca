parts += {'inspector_workspace': files(
  'attach.cpp',
  'layers.cpp',
  'locks.cpp',
  'memory.cpp',
  'resume.cpp',
  'roles.cpp',
  'store.cpp',
  'summary.cpp',
  'survey.cpp',
)}
switched += 'inspector_workspace'
