test('common', executable('common_test', 'json_test.cpp', 'plumbing_test.cpp', 'stream_test.cpp',
                          dependencies: [doctest, base, json, loop, trees]),
     suite: 'unit')
