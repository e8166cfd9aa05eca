parts += {'inspector_oauth': files('fetch.cpp', 'grant.cpp', 'store.cpp')}
