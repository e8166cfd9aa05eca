parts = {}
switched = []
needs = [trees, base, json, suggest, boost, fmt, sodium,
         dependency('CLI11', include_type: 'system'),
         dependency('tomlplusplus', include_type: 'system')]
parts += {'inspector': files('process.cpp')}
foreach folder : ['baseline', 'commands', 'config', 'state', 'host', 'admit', 'workspace', 'verify', 'supervise',
                  'runtime', 'runtime/bubblewrap', 'runtime/docker', 'tools', 'tools/approve', 'tools/check',
                  'tools/init', 'tools/kube', 'tools/pin', 'tools/runs', 'tools/scope', 'tools/selftest', 'tools/start',
                  'tools/apply', 'tools/profile', 'tools/login', 'keeper', 'oauth']
  subdir(folder)
endforeach

programs += {'inspector': {'main': files('main.cpp'), 'parts': parts, 'switched': switched, 'needs': needs}}
