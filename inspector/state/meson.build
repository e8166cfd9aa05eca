parts += {'inspector_state': files('folder.cpp', 'moment.cpp', 'reader.cpp')}
