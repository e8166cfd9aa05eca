parts += {'gatewayd_model': files(
  'dialect.cpp',
  'dialects/chat.cpp',
  'dialects/gemini.cpp',
  'dialects/messages.cpp',
  'dialects/responses.cpp',
  'dialects/vendors.cpp',
  'filter.cpp',
  'headers.cpp',
  'media.cpp',
  'sse.cpp',
)}
