parts += {'inspector_admit': files('host.cpp', 'launch.cpp', 'rehearse.cpp')}
switched += files('launch.cpp')
