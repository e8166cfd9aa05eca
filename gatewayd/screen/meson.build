parts += {'gatewayd_screen': files('main.cpp', 'relay.cpp', 'sieve.cpp')}
switched += 'gatewayd_screen'
needs += dependency('vterm', include_type: 'system')
