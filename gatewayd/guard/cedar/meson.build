parts += {'gatewayd_guard_cedar': files(
  'conversion.cpp',
  'entities.cpp',
  'evaluator.cpp',
  'expression_parser.cpp',
  'extensions.cpp',
  'functions.cpp',
  'lexer.cpp',
  'parser.cpp',
  'policy_set.cpp',
  'value.cpp',
  'vocabulary.cpp',
)}
