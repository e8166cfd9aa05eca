parts += {'inspector_commands': files('cli.cpp', 'outputs.cpp', 'run.cpp')}
