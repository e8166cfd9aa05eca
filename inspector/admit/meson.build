parts += {'inspector_admit': files(
  'couriers.cpp',
  'features.cpp',
  'helper.cpp',
  'host.cpp',
  'launch.cpp',
  'rehearse.cpp',
)}
switched += files('helper.cpp', 'launch.cpp')
