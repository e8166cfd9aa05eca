parts += {'inspector_admit': files(
  'addresses.cpp',
  'couriers.cpp',
  'evidence.cpp',
  'facts.cpp',
  'features.cpp',
  'helper.cpp',
  'host.cpp',
  'identity.cpp',
  'job.cpp',
  'launch.cpp',
  'ports.cpp',
  'rehearse.cpp',
  'relays.cpp',
  'runtimes.cpp',
  'screen.cpp',
)}
switched += 'inspector_admit'
