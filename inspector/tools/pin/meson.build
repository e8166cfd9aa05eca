parts += {'inspector_tools_pin': files('consent.cpp', 'pin.cpp')}
