executable('native', 'native.cpp', link_args: ['-static-libstdc++', '-static-libgcc', '-s'], build_by_default: false)
