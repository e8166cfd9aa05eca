test('watcher', executable('watcher_test', 'closing_test.cpp', 'lease_test.cpp', include_directories: root, dependencies: doctest),
     suite: 'unit')
