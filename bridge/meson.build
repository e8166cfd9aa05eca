parts = {}
switched = []
needs = [trees, json, loop, boost]
parts += {'bridge': files('gateway.cpp', 'heartbeat.cpp')}
switched += 'bridge'
foreach folder : ['stdio', 'loopback', 'terminal', 'workspace', 'locks']
  subdir(folder)
endforeach

programs += {'bridge': {'main': files('main.cpp'), 'parts': parts, 'switched': switched, 'needs': needs}}
