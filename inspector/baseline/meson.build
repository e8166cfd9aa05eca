parts += {'inspector_baseline': files(
  'approvers.cpp',
  'baseline.cpp',
  'ceilings.cpp',
  'destinations.cpp',
  'doors.cpp',
  'exclusions.cpp',
  'obey.cpp',
  'ownership.cpp',
)}
