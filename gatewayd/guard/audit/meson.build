parts += {'gatewayd_guard_audit': files('log.cpp', 'spans.cpp', 'telemetry.cpp', 'transcript.cpp')}
switched += 'gatewayd_guard_audit'
