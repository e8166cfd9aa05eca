parts = {}
switched = files('main.cpp')
needs = [json, loop, boost]
parts += {'bridge': files('gateway.cpp', 'heartbeat.cpp')}
switched += files('heartbeat.cpp')
foreach folder : ['stdio', 'loopback', 'terminal']
  subdir(folder)
endforeach

programs += {'bridge': {'main': files('main.cpp'), 'parts': parts, 'switched': switched, 'needs': needs}}
