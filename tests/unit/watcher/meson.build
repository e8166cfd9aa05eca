test('watcher', executable('watcher_test', 'lease_test.cpp', include_directories: root, dependencies: doctest),
     suite: 'unit')
