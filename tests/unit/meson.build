# doctest is one header, and not every distribution gives it a pkg-config file.
meson.get_compiler('cpp').has_header('doctest/doctest.h', required: true)
doctest = declare_dependency(
  link_with: static_library('doctest_main', 'main.cpp',
                            override_options: ['optimization=0'], cpp_args: '-U_FORTIFY_SOURCE'),
  compile_args: ['-O0', '-U_FORTIFY_SOURCE'])

foreach folder : ['bridge', 'cedar', 'common', 'guard', 'inspector', 'model', 'net', 'screen', 'watcher']
  subdir(folder)
endforeach
