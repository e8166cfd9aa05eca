parts += {'inspector_tools_approve': files('approve.cpp', 'other_accounts.cpp', 'try.cpp', 'viewer.cpp')}
