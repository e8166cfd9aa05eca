parts += {'inspector_tools': files('edit.cpp', 'live_run.cpp', 'rehearse.cpp', 'stored_audit.cpp')}
