test('model', executable('model_test', 'filter_test.cpp', 'greeting_test.cpp', 'reply_test.cpp', 'sse_test.cpp',
                         dependencies: [doctest, code['gatewayd']]),
     suite: 'unit')
