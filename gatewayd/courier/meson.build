needs += [boost, dependency('libssl', version: '>=3'), dependency('libcrypto'), dependency('zlib')]
parts += {'gatewayd_courier': files(
  'connection.cpp',
  'dispatcher.cpp',
  'errand.cpp',
  'exchange.cpp',
  'http.cpp',
  'main.cpp',
  'packed.cpp',
  'redactor.cpp',
  'response.cpp',
  'trust.cpp',
)}
switched += 'gatewayd_courier'
