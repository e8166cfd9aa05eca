test('net', executable('net_test', 'http_test.cpp', 'oauth_test.cpp', 'redactor_test.cpp', 'response_test.cpp',
                       dependencies: [doctest, code['gatewayd']]),
     suite: 'unit')
