parts += {'gatewayd_relay': files('relay.cpp', 'main.cpp', 'splice.cpp')}
