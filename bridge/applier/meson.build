parts += {'bridge_applier': files(
  'apply.cpp',
  'main.cpp',
  'protection.cpp',
  'transaction.cpp',
  'unpack.cpp',
)}
switched += 'bridge_applier'
