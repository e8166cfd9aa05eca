parts += {'bridge_locks': files('formats.cpp', 'main.cpp')}
needs += [leads, dependency('tomlplusplus', include_type: 'system')]
