test('cedar', executable('cedar-test', 'language_test.cpp', 'policy_test.cpp', dependencies: [code['gatewayd'], doctest]),
     timeout: 120)

executable('cedar-driver', 'driver.cpp', dependencies: code['gatewayd'], cpp_args: ['-O0', '-U_FORTIFY_SOURCE'])
