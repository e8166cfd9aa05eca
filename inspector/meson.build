parts = {}
switched = []
needs = [trees, base, json, suggest, boost, fmt, sodium,
         dependency('CLI11', include_type: 'system'),
         dependency('tomlplusplus', include_type: 'system')]
parts += {'inspector': files('process.cpp')}
foreach folder : ['baseline', 'commands', 'config', 'state', 'host', 'admit', 'workspace', 'verify', 'supervise',
                  'runtime', 'runtime/bubblewrap', 'runtime/docker', 'keeper', 'oauth']
  subdir(folder)
endforeach
# A run needs none of the parts below. tests/run_only shows that by linking an inspector without them.
parts_of_a_run = parts.keys()

foreach folder : ['cli', 'tools', 'tools/apply', 'tools/approve', 'tools/check', 'tools/init', 'tools/kube',
                  'tools/login', 'tools/pin', 'tools/profile', 'tools/runs', 'tools/scope', 'tools/selftest',
                  'tools/start']
  subdir(folder)
endforeach

programs += {'inspector': {'main': files('main.cpp'), 'parts': parts, 'switched': switched, 'needs': needs}}
