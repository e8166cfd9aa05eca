doctest = declare_dependency(
  link_with: static_library('doctest_main', 'main.cpp',
  dependencies: dependency('doctest'),
                            override_options: ['optimization=0'], cpp_args: '-U_FORTIFY_SOURCE'),
  dependencies: dependency('doctest'), compile_args: ['-O0', '-U_FORTIFY_SOURCE'])

foreach folder : ['cedar', 'common', 'guard', 'inspector', 'model', 'net', 'screen', 'watcher']
  subdir(folder)
endforeach
