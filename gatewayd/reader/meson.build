parts += {'gatewayd_reader': files('flow.cpp', 'main.cpp', 'output.cpp', 'page.cpp', 'privileges.cpp', 'receipt.cpp',
                                   'rows.cpp', 'search.cpp', 'show.cpp', 'stored.cpp', 'timeline.cpp',
                                   'transcript.cpp', 'verdict.cpp')}
