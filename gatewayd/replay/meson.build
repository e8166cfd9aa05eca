parts += {'gatewayd_replay': files('comparison.cpp', 'main.cpp', 'partial_policy.cpp', 'usage.cpp')}
