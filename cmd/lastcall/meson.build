executable(
	'lastcall',
	run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split(),
	dependencies: [control, supervisor, importer],
	install: true,
)
