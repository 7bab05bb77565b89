installed_paths = [
	'-e', 's|/usr/bin/lastcall |@0@/lastcall |'.format(get_option('prefix') / get_option('bindir')),
	'-e', 's|-/usr/libexec/lastcall/|-@0@/|'.format(libexec_dir),
]
changes = {
	'system': [],
	'user': ['-e', 's|/etc/|%E/|', '-e', 's/multi-user/default/', '-e', '/^After=/d'],
}
foreach manager, change : changes
	install_data(
		configure_file(
			input: 'lastcall.service',
			output: manager + '.service',
			command: ['sed', installed_paths, change, '@INPUT@'],
			capture: true,
		),
		rename: 'lastcall.service',
		install_dir: 'lib/systemd' / manager,
	)
endforeach
install_data('stop-post', install_dir: libexec_dir, install_mode: 'rwxr-xr-x')
install_data('wrapper.service', install_dir: examples_dir)
