presets_built = custom_target(output: 'presets_built.hpp', depfile: 'presets_built.d',
                              command: [find_program('bundle'), '@SOURCE_ROOT@/config/presets', '@OUTPUT@',
                                        '@DEPFILE@'])

parts += {'inspector_tools_init': [presets_built, files(
  'import.cpp',
  'init.cpp',
  'launchers.cpp',
  'needs.cpp',
  'presets.cpp',
  'weaker.cpp',
)]}
