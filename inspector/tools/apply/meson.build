parts += {'inspector_tools_apply': files('apply.cpp')}
