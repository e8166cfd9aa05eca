parts += {'inspector_cli': files('cli.cpp')}
