parts += {'inspector_runtime': files('cgroup.cpp', 'listen.cpp', 'syscalls.cpp')}
switched += files('syscalls.cpp')
