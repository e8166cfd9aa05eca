parts += {'gatewayd_exporter': files('main.cpp')}
