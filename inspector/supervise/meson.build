parts += {'inspector_supervise': files('privileges.cpp', 'supervise.cpp')}
switched += files('supervise.cpp')
