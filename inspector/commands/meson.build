parts += {'inspector_commands': files('cli.cpp', 'outputs.cpp', 'request.cpp', 'run.cpp')}
