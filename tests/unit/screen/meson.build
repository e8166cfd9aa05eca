test('screen', executable('screen_test', 'printable_test.cpp', 'sieve_test.cpp',
                          dependencies: [doctest, code['gatewayd']]),
     suite: 'unit')
