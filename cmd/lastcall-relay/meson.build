lastcall_relay = executable(
	'lastcall-relay',
	'main.c',
	dependencies: [relay],
	install: true,
	install_dir: libexec_dir,
)
