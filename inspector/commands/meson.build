parts += {'inspector_commands': files('cli.cpp', 'run.cpp')}
