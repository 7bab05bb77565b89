config = declare_dependency(
	dependencies: [base, inih],
	link_with: static_library(
		'config',
		run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split(),
		dependencies: [base, inih],
	),
)
