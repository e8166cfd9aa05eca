test('inspector', executable('inspector_test', 'filter_test.cpp', 'proc_test.cpp', 'request_test.cpp',
                             'verifier_test.cpp',
                             dependencies: [doctest, code['inspector']]),
     suite: 'unit')
