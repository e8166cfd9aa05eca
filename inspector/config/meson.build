parts += {'inspector_config': files(
  'config.cpp', 'evidence.cpp', 'exposure.cpp', 'parameters.cpp', 'http.cpp', 'models.cpp', 'servers.cpp', 'side_doors.cpp',
                                    'network.cpp',
                                    'sinks.cpp', 'table.cpp', 'terminal.cpp',
                                    'values.cpp',
  'workspace.cpp',
  'workspace_secrets.cpp',
)}
needs += http_rules
