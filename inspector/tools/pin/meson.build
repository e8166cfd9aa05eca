parts += {'inspector_tools_pin': files('pin.cpp')}
