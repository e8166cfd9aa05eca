programs += {'cordon-watcher': {'main': files('main.cpp'), 'needs': [base]}}
