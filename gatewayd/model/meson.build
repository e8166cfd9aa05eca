model = declare_dependency(
  link_with: static_library('model', 'beta.cpp', 'errors.cpp', 'filter.cpp', 'media.cpp', 'reply.cpp',
                            'shapes_anthropic.cpp', 'shapes_chat.cpp', 'shapes_responses.cpp', 'sse.cpp',
                            dependencies: json),
  dependencies: json)
