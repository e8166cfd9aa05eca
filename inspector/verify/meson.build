parts += {'inspector_verify': files('observe.cpp', 'proc.cpp', 'verifier.cpp')}
