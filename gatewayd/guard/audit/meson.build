parts += {'gatewayd_guard_audit': files('log.cpp', 'telemetry.cpp')}
