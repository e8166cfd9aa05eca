needs += dependency('threads')
parts += {'gatewayd_dialer': files('attempt.cpp', 'line.cpp', 'main.cpp', 'resolver.cpp')}
