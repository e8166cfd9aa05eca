test('inspector', executable('inspector_test', 'proc_test.cpp', 'request_test.cpp', 'verifier_test.cpp',
                             meson.project_source_root() / 'inspector/sandbox/syscalls.cpp',
                             dependencies: [doctest, inspector]),
     suite: 'unit')
