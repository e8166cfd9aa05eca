parts += {'inspector_config': files(
  'config.cpp',
  'evidence.cpp',
  'exposure.cpp',
  'http.cpp',
  'models.cpp',
  'network.cpp',
  'parameters.cpp',
  'servers.cpp',
  'side_doors.cpp',
  'sinks.cpp',
  'table.cpp',
  'tags.cpp',
  'terminal.cpp',
  'values.cpp',
  'workspace.cpp',
  'workspace_secrets.cpp',
)}
needs += http_rules
