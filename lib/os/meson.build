os = declare_dependency(
	dependencies: [base, libev, threads],
	link_with: static_library(
		'os',
		run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split(),
		dependencies: [base, libev, threads],
	),
)
