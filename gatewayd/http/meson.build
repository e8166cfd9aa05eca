parts += {'gatewayd_http': files('links.cpp', 'request.cpp')}
switched += 'gatewayd_http'
needs += http_rules
