parts += {'inspector_tools_runs': files('audit.cpp', 'keygen.cpp', 'prune.cpp', 'reap.cpp', 'runs.cpp')}
