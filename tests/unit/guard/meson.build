test('guard', executable('guard_test', 'call_test.cpp', 'decision_test.cpp', 'rules_test.cpp',
                         dependencies: [doctest, code['gatewayd']]), suite: 'unit')
