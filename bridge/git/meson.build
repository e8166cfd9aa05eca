parts += {'bridge_git': files('hunks.cpp', 'index.cpp', 'objects.cpp')}
# Static, so that no run waits for them to load.
foreach library : ['edlib-1', 'libmd', 'zlib']
  needs += dependency(library, static: true, include_type: 'system')
endforeach
