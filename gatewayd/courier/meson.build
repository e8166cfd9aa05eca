needs += [boost, dependency('libssl', version: '>=3'), dependency('libcrypto'), dependency('zlib')]
parts += {'gatewayd_courier': files(
  'connection.cpp',
  'dispatcher.cpp',
  'upstream.cpp',
  'exchange.cpp',
  'keys.cpp',
  'main.cpp',
  'model/deltas.cpp',
  'model/reply.cpp',
  'model/retry.cpp',
  'model/watch.cpp',
  'packages/archives.cpp',
  'packages/listings.cpp',
  'packages/reply.cpp',
  'packed.cpp',
  'redactor.cpp',
  'response.cpp',
  'trust.cpp',
)}
switched += 'gatewayd_courier'
