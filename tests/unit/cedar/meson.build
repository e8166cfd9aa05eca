test('cedar', executable('cedar-test', 'language_test.cpp', 'policy_test.cpp', dependencies: [cedar, doctest],
                         cpp_args: '-DCORDON_SOURCE_DIR="@0@"'.format(meson.project_source_root())),
     timeout: 120)

executable('cedar-driver', 'driver.cpp', dependencies: cedar, cpp_args: ['-O0', '-U_FORTIFY_SOURCE'])
