parts += {'inspector_tools_approve': files('approve.cpp', 'try.cpp', 'viewer.cpp')}
