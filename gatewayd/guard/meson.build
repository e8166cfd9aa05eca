parts += {'gatewayd_guard': files(
  'addresses.cpp',
  'approvals.cpp',
  'call.cpp',
  'connections.cpp',
  'control_socket.cpp',
  'guard.cpp',
  'main.cpp',
  'mistakes.cpp',
  'parts.cpp',
  'phases.cpp',
  'policy.cpp',
  'privileges.cpp',
  'rehearsal.cpp',
  'response.cpp',
  'rule_check.cpp',
  'session.cpp',
  'session_requests.cpp',
  'sink.cpp',
  'totals.cpp',
  'transcribe.cpp',
)}
switched += 'gatewayd_guard'
subdir('hidden')
