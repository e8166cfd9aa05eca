parts += {'gatewayd_relay': files('doors.cpp', 'main.cpp', 'splice.cpp')}
