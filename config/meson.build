# No installed file holds the prefix, so an installed tree can be moved.
data = get_option('datadir')
foreach folder : ['agents', 'demo', 'desk', 'mail', 'presets', 'scope', 'snippets']
  install_subdir(folder, install_dir: data / 'cordon', exclude_directories: ['__pycache__', '.mypy_cache'])
endforeach
install_subdir('../docs', install_dir: data / 'doc/cordon')
install_man('packaging/cordon.1', 'packaging/cordon.toml.5')
install_data('packaging/cordon.schema.json', install_dir: data / 'cordon')
install_data('packaging/cordon.apparmor', 'packaging/cordon.seccomp.json', 'packaging/build-image', install_dir: data / 'cordon')
install_data('packaging/cordon@.service', 'packaging/cordon-serve.socket', 'packaging/cordon-serve@.service',
             install_dir: 'lib/systemd/system')
install_data('packaging/cordon.bash', rename: 'cordon', install_dir: data / 'bash-completion/completions')
install_data('packaging/cordon.zsh', rename: '_cordon', install_dir: data / 'zsh/site-functions')
install_data('packaging/cordon.fish', install_dir: data / 'fish/vendor_completions.d')
install_data('../README.md', '../CHANGELOG.md', install_dir: data / 'doc/cordon')
