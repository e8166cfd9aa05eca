parts += {'gatewayd_model': files(
  'beta.cpp',
  'errors.cpp',
  'filter.cpp',
  'media.cpp',
  'reply.cpp',
  'retry.cpp',
  'shapes_anthropic.cpp',
  'shapes_chat.cpp',
  'shapes_responses.cpp',
  'shapes_vendors.cpp',
  'sse.cpp',
)}
