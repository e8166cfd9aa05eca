parts += {'gatewayd_fetcher': files('main.cpp', 'summary.cpp')}
