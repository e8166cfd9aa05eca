parts += {'inspector_admit': files(
  'addresses.cpp',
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
  'relays.cpp',
  'resume.cpp',
  'runtimes.cpp',
  'screen.cpp',
  'stored.cpp',
)}
switched += 'inspector_admit'
