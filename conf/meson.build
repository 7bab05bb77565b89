executable('demo-server', 'demo/server.c')

examples_dir = get_option('datadir') / 'doc/lastcall/examples'
install_data('lastcall.ini', 'counter.c', install_dir: examples_dir)
install_subdir('cluster', install_dir: examples_dir, exclude_directories: '__pycache__')
install_subdir('deploy', install_dir: examples_dir, exclude_directories: 'app/__pycache__')
install_subdir('production', install_dir: examples_dir, exclude_directories: 'app/__pycache__')

subdir('completions')
subdir('systemd')
