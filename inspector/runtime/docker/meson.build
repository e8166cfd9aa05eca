parts += {'inspector_runtime_docker': files('container.cpp', 'engine.cpp', 'request.cpp')}
switched += files('container.cpp')
