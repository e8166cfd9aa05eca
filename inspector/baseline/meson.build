parts += {'inspector_baseline': files(
  'approvers.cpp',
  'baseline.cpp',
  'ceilings.cpp',
  'destinations.cpp',
  'exclusions.cpp',
  'obey.cpp',
  'ownership.cpp',
  'weakening_keys.cpp',
)}
