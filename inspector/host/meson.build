parts += {'inspector_host': files('allowances.cpp', 'environment.cpp', 'memory.cpp')}
