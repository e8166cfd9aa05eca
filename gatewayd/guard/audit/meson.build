parts += {'gatewayd_guard_audit': files('log.cpp', 'telemetry.cpp', 'transcript.cpp')}
switched += files('transcript.cpp')
