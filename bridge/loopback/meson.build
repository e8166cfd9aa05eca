parts += {'bridge_loopback': files('connection.cpp', 'mcp_endpoint.cpp', 'request.cpp', 'routes.cpp')}
