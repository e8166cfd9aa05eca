parts += {'inspector_tools_apply': files('apply.cpp', 'changes.cpp', 'diff.cpp')}
