parts += {'inspector_runtime': files('cgroup.cpp', 'listen.cpp', 'shared_locks.cpp', 'syscalls.cpp')}
switched += 'inspector_runtime'
