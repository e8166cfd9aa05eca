parts = {}
switched = []
needs = [trees, json, suggest, loop, fmt, sodium, sqlite]
foreach folder : ['guard', 'guard/audit', 'guard/cedar', 'guard/sinks', 'mcp', 'model', 'courier', 'dialer', 'http',
                  'reader', 'replay', 'exporter', 'trial', 'relay', 'screen', 'ports', 'fetcher']
  subdir(folder)
endforeach

programs += {'gatewayd': {'main': files('main.cpp'), 'parts': parts, 'switched': switched, 'needs': needs}}
