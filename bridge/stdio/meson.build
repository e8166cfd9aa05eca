parts += {'bridge_stdio': files('agent.cpp', 'frame.cpp')}
