parts += {'gatewayd_http': files('links.cpp', 'range.cpp', 'reply.cpp', 'request.cpp')}
switched += 'gatewayd_http'
needs += http_rules
