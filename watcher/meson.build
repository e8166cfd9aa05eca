# It needs a few failure handlers of the C++ library, which are not worth loading all of it for.
needs = [base, declare_dependency(link_args: ['-static-libstdc++', '-static-libgcc'])]

programs += {'watcher': {'main': files('main.cpp'), 'parts': {}, 'switched': [], 'needs': needs}}
