parts += {'inspector_tools_start': files('agents.cpp', 'compose.cpp', 'host.cpp', 'start.cpp')}
