parts += {'gatewayd_mcp': files('client.cpp', 'definition.cpp', 'stdio.cpp', 'streamable.cpp')}
