parts += {'inspector_verify': files('listeners.cpp', 'observe.cpp', 'proc.cpp', 'verifier.cpp')}
