executable('demo-server', 'demo/server.c')

configure_file(
	input: 'lastcall.service',
	output: 'lastcall.service',
	command: [
		'sed',
		's|=/usr/bin/|=@0@/|'.format(get_option('prefix') / get_option('bindir')),
		'@INPUT@',
	],
	capture: true,
	install_dir: 'lib/systemd/system',
)

examples_dir = get_option('datadir') / 'doc/lastcall/examples'
install_data('lastcall.ini', 'counter.c', install_dir: examples_dir)
install_subdir('cluster', install_dir: examples_dir, exclude_directories: '__pycache__')

subdir('completions')
