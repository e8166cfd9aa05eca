parts += {'inspector_host': files('allowances.cpp', 'memory.cpp')}
