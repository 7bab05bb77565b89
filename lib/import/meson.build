importer = declare_dependency(
	dependencies: [base, config],
	link_with: static_library(
		'import',
		run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split(),
		dependencies: [base, config],
	),
)
