test('common', executable('common_test', 'json_test.cpp', 'plumbing_test.cpp', dependencies: [doctest, base, json]),
     suite: 'unit')
