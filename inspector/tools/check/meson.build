parts += {'inspector_tools_check': files('check.cpp')}
