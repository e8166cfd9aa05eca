test('guard', executable('guard_test', 'call_test.cpp', dependencies: [doctest, code['gatewayd']]), suite: 'unit')
