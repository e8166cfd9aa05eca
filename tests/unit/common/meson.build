test('common', executable('common_test', 'json_test.cpp', 'plumbing_test.cpp', 'stream_test.cpp',
                          dependencies: [doctest, base, json, loop, trees]),
     suite: 'unit')

# Without the rest of the JSON library, since the test brings its own decoder.
test('unique_keys', executable('unique_keys_test', 'unique_keys_test.cpp', '../../../common/json/unique_keys.cpp',
                               dependencies: [doctest, base]),
     suite: 'unit')
