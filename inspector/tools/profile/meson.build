profiles_built = custom_target(output: 'profiles_built.hpp', depfile: 'profiles_built.d',
                               command: [find_program('../init/bundle'), '@SOURCE_ROOT@/config/agents', '@OUTPUT@',
                                         '@DEPFILE@'])

parts += {'inspector_tools_profile': [profiles_built, files(
  'choice.cpp',
  'document.cpp',
  'preset.cpp',
  'profile.cpp',
  'variables.cpp',
)]}
