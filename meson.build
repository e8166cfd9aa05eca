project('cordon', 'cpp', version: '0.2.0', meson_version: '>=1.0',
        default_options: ['cpp_std=none', 'optimization=2', 'debug=false', 'warning_level=2', 'b_pie=true',
                          'unity=on', 'unity_size=1000'])

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-std=c++2b', '-Wshadow', '-Wconversion', '-Wformat=2', '-Wno-missing-field-initializers',
  '-DCORDON_VERSION="@0@"'.format(meson.project_version()),
  '-D_GLIBCXX_ASSERTIONS', '-fstack-protector-strong', '-fstack-clash-protection',
  '-ffunction-sections', '-fdata-sections', '-fno-plt',
  cpp.get_supported_arguments('-fcf-protection', '-Wno-sign-conversion'),
  language: 'cpp')

# _FORTIFY_SOURCE works only in optimised code. A packager's own flags come last on the command line, so their -O
# decides that, and a level of theirs is left alone.
optimised = get_option('optimization') not in ['0', 'plain']
fortified = false
foreach flag : get_option('cpp_args')
  if flag.startswith('-O')
    optimised = flag != '-O0'
  endif
  fortified = fortified or flag.contains('_FORTIFY_SOURCE')
endforeach
if optimised and not fortified
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3', language: 'cpp')
endif
if cpp.get_id() == 'gcc'
  # g++ 12 reports these inside std::string and std::variant where nothing is wrong.
  add_project_arguments('-Wno-restrict', '-Wno-maybe-uninitialized', language: 'cpp')
  # At -O3 it also reports this one inside fmt 9, which would stop the tests' build.
  if get_option('optimization') == '3'
    add_project_arguments('-Wno-stringop-overflow', language: 'cpp')
  endif
endif
# Another compiler or library brings new warnings, which must not stop somebody who only wants to install Cordon.
# The fuzzers' build is one of those: clang warns inside libstdc++.
if get_option('tests') and not get_option('fuzz')
  add_project_arguments('-Werror', language: 'cpp')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections', language: 'cpp')
if cpp.get_id() == 'clang' and get_option('b_sanitize').contains('address')
  # g++ defines this by itself. Code that depends on the C library's heap tests for it.
  add_project_arguments('-D__SANITIZE_ADDRESS__', language: 'cpp')
endif
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', '-gline-tables-only',
                        '-fsanitize-coverage-ignorelist=' + meson.current_source_dir() / 'tests/fuzz/uncovered.txt',
                        language: 'cpp')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

root = include_directories('.')
boost = dependency('boost', include_type: 'system')
fmt = dependency('fmt', include_type: 'system')
libcap = dependency('libcap')
libuv = dependency('libuv')
seccomp = dependency('libseccomp')
simdjson = dependency('simdjson', include_type: 'system')
sodium = dependency('libsodium')
sqlite = dependency('sqlite3')

# For each executable: `parts`, its sources by folder; `switched`, the parts that a test build compiles again as
# mutants; and `needs`, its libraries. Most of a file's time goes to its headers, so each part is compiled as one.
programs = {}
subdir('common')
subdir('watcher')
subdir('bridge')
subdir('gatewayd')
subdir('inspector')

built = []
code = {}
library_of = {}
heap = {'watcher': [], 'bridge': wipe, 'gatewayd': wipe, 'inspector': wipe}
foreach name, program : programs
  libraries = []
  foreach part, sources : program['parts']
    library_of += {part: static_library(part, sources, dependencies: program['needs'])}
    libraries += library_of[part]
  endforeach
  code += {name: declare_dependency(link_with: libraries, dependencies: program['needs'])}
  built += executable('cordon-' + name, program['main'], dependencies: [code[name], heap[name]], install: true)
endforeach
install_symlink('cordon', pointing_to: 'cordon-inspector', install_dir: get_option('bindir'))
custom_target(output: 'cordon', command: ['ln', '-sf', 'cordon-inspector', '@OUTPUT@'], depends: built,
              build_by_default: true)
subdir('config')
if get_option('tests')
  subdir('tests')
endif
