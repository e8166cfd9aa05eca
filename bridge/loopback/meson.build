parts += {'bridge_loopback': files(
  'connection.cpp',
  'mcp_endpoint.cpp',
  'model_list.cpp',
  'request.cpp',
  'routes.cpp',
)}
