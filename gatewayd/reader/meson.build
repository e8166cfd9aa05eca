parts += {'gatewayd_reader': files('review.cpp')}
