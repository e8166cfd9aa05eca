parts += {'gatewayd_http': files('registry_request.cpp', 'links.cpp', 'range.cpp', 'reply.cpp', 'request.cpp',
                                 'transfer.cpp')}
switched += 'gatewayd_http'
needs += [http_rules, leads]
