cedar = declare_dependency(
  link_with: static_library('cedar', 'entities.cpp', 'evaluator.cpp', 'expression_parser.cpp', 'extensions.cpp',
                            'functions.cpp', 'lexer.cpp', 'parser.cpp', 'policy_set.cpp', 'value.cpp',
                            dependencies: json),
  dependencies: json)
