parts += {'inspector_tools_login': files('discovery.cpp', 'login.cpp', 'need.cpp', 'redirect.cpp')}
