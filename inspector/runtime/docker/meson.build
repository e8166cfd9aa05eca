parts += {'inspector_runtime_docker': files('container.cpp', 'engine.cpp', 'request.cpp')}
switched += 'inspector_runtime_docker'
