parts += {'inspector_tools_scope': files('evidence.cpp', 'scope.cpp')}
