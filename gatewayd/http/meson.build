parts += {'gatewayd_http': files('links.cpp', 'request.cpp')}
switched += files('request.cpp')
needs += http_rules
