parts += {'inspector_admit': files(
  'collector.cpp',
  'couriers.cpp',
  'evidence.cpp',
  'facts.cpp',
  'features.cpp',
  'helper.cpp',
  'host.cpp',
  'identity.cpp',
  'launch.cpp',
  'rehearse.cpp',
  'resume.cpp',
  'stored.cpp',
  'screen.cpp',
  'runtimes.cpp',
  'relays.cpp',
)}
switched += files('helper.cpp', 'launch.cpp')
switched += files('relays.cpp')
switched += files('resume.cpp')
