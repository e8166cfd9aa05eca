parts += {'inspector_commands': files('agent.cpp', 'cli.cpp', 'outputs.cpp', 'request.cpp', 'run.cpp')}
