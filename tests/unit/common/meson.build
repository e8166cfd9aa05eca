test('common', executable('common_test', 'json_test.cpp', 'patch_test.cpp', 'plumbing_test.cpp',
                          dependencies: [doctest, base, json, trees]),
     suite: 'unit')
