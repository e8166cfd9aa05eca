parts += {'gatewayd_screen': files('main.cpp', 'relay.cpp', 'sieve.cpp')}
switched += files('sieve.cpp')
needs += dependency('vterm', include_type: 'system')
