parts = {}
switched = files('main.cpp')
needs = [trees, base, json, suggest, boost, fmt, sodium,
         dependency('CLI11', include_type: 'system'),
         dependency('tomlplusplus', include_type: 'system')]
parts += {'inspector': files('process.cpp')}
foreach folder : ['commands', 'config', 'state', 'admit', 'verify', 'supervise', 'runtime', 'runtime/bubblewrap',
                  'runtime/docker', 'tools', 'tools/approve', 'tools/check', 'tools/init', 'tools/pin', 'tools/runs', 'tools/scope',
                  'tools/selftest', 'tools/start', 'tools/apply']
  subdir(folder)
endforeach
subdir('host')
subdir('tools/kube')

programs += {'inspector': {'main': files('main.cpp'), 'parts': parts, 'switched': switched, 'needs': needs}}
