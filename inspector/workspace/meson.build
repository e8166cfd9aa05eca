parts += {'inspector_workspace': files(
  'attach.cpp',
  'layers.cpp',
  'locks.cpp',
  'resume.cpp',
  'roles.cpp',
  'store.cpp',
  'summary.cpp',
  'survey.cpp',
)}
switched += 'inspector_workspace'
