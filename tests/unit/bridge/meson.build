test('bridge', executable('bridge_test', 'frame_test.cpp', 'request_test.cpp',
                          dependencies: [doctest, code['bridge']]), suite: 'unit')
