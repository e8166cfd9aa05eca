parts += {'gatewayd_guard_sinks': files(
  'catalog.cpp',
  'collection.cpp',
  'http.cpp',
  'instructions.cpp',
  'model_call.cpp',
  'models.cpp',
  'operator_io.cpp',
  'outlets.cpp',
  'panel.cpp',
  'ports.cpp',
  'replies.cpp',
  'server_stderr.cpp',
  'storage.cpp',
  'terminal.cpp',
  'tools.cpp',
)}
switched += 'gatewayd_guard_sinks'
