parts += {'inspector_tools_runs': files('runs.cpp')}
