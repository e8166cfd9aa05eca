parts += {'gatewayd_guard': files(
  'approvals.cpp',
  'call.cpp',
  'connections.cpp',
  'control_socket.cpp',
  'doubts.cpp',
  'findings.cpp', 'guard.cpp',
  'main.cpp',
  'phases.cpp', 'policy.cpp',
  'privileges.cpp',
  'response.cpp',
  'session.cpp', 'session_requests.cpp', 'transcribe.cpp',
  'sink.cpp',
  'totals.cpp',
)}
switched += files('connections.cpp')
switched += files('call.cpp', 'guard.cpp', 'policy.cpp', 'session_requests.cpp')
