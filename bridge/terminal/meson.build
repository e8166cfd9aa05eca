parts += {'bridge_terminal': files('terminal.cpp')}
