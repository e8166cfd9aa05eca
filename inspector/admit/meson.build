parts += {'inspector_admit': files(
  'couriers.cpp',
  'features.cpp',
  'helper.cpp',
  'host.cpp',
  'identity.cpp', 'launch.cpp',
  'rehearse.cpp',
  'screen.cpp',
  'runtimes.cpp',
  'relays.cpp',
)}
switched += files('helper.cpp', 'launch.cpp')
switched += files('relays.cpp')
