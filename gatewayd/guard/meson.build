parts += {'gatewayd_guard': files('control_socket.cpp', 'guard.cpp', 'main.cpp', 'phases.cpp', 'policy.cpp',
                                  'privileges.cpp', 'session.cpp')}
switched += files('guard.cpp')
