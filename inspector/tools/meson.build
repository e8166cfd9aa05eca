parts += {'inspector_tools': files('edit.cpp')}
