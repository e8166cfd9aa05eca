parts += {'inspector_login': files('discovery.cpp', 'login.cpp', 'need.cpp', 'redirect.cpp')}
