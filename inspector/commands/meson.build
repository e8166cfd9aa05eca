parts += {'inspector_commands': files('agent.cpp', 'outputs.cpp', 'request.cpp', 'run.cpp')}
