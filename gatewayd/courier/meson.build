needs += [boost, dependency('libssl', version: '>=3'), dependency('libcrypto')]
parts += {'gatewayd_courier': files(
  'connection.cpp',
  'dispatcher.cpp',
  'errand.cpp',
  'exchange.cpp',
  'http.cpp',
  'main.cpp',
  'redactor.cpp',
  'response.cpp',
  'trust.cpp',
)}
switched += 'gatewayd_courier'
