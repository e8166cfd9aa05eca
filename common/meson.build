json = declare_dependency(
  link_with: static_library('json', 'json.cpp', 'json_parse.cpp', include_directories: root,
                            dependencies: simdjson),
  include_directories: root, dependencies: simdjson)
