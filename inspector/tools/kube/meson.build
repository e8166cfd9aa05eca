parts += {'inspector_tools_kube': files('egress.cpp', 'job.cpp', 'kube.cpp', 'needs.cpp', 'yaml.cpp')}
