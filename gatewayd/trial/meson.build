parts += {'gatewayd_trial': files('trial.cpp')}
