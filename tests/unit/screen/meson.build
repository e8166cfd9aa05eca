test('screen', executable('screen_test', 'printable_test.cpp', 'output_filter_test.cpp',
                          dependencies: [doctest, code['gatewayd']]),
     suite: 'unit')
