parts += {'inspector_config': files('config.cpp', 'exposure.cpp', 'parameters.cpp', 'servers.cpp', 'side_doors.cpp',
                                    'sinks.cpp', 'table.cpp',
                                    'values.cpp')}
