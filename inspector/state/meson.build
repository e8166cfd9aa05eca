parts += {'inspector_state': files('folder.cpp')}
