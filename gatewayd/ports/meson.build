parts += {'gatewayd_ports': files('heads.cpp', 'inner.cpp', 'outer.cpp', 'owner.cpp', 'pump.cpp')}
switched += 'gatewayd_ports'
