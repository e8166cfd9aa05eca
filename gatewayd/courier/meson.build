needs += [dependency('dl'), dependency('libcurl').partial_dependency(compile_args: true, includes: true)]
parts += {'gatewayd_courier': files('http.cpp', 'route.cpp')}
