parts += {'inspector_admit': files(
  'features.cpp',
  'helper.cpp',
  'host.cpp',
  'launch.cpp',
  'rehearse.cpp',
)}
switched += files('helper.cpp', 'launch.cpp')
