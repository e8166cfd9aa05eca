parts += {'bridge_collector': files(
  'changes.cpp',
  'home.cpp',
  'main.cpp',
  'rules.cpp',
  'survey.cpp',
)}
switched += 'bridge_collector'
