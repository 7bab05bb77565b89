control = declare_dependency(
	dependencies: [base, config, core, os, net, log, libev],
	link_with: static_library(
		'control',
		run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split(),
		dependencies: [base, config, core, os, net, log, libev],
	),
)
