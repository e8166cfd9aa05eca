test('cedar', executable('cedar-test', 'language_test.cpp', 'policy_test.cpp', dependencies: [cedar, doctest]),
     timeout: 120)

executable('cedar-driver', 'driver.cpp', dependencies: cedar, cpp_args: ['-O0', '-U_FORTIFY_SOURCE'])
