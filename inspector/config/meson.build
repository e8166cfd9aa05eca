parts += {'inspector_config': files('config.cpp', 'exposure.cpp', 'servers.cpp', 'sinks.cpp', 'table.cpp',
                                    'values.cpp')}
