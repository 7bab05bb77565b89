supervisor_deps = [base, config, state, core, os, net, relay, log, control, libev, threads]
supervisor = declare_dependency(
	dependencies: supervisor_deps,
	link_whole: static_library(
		'supervisor',
		run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split(),
		dependencies: supervisor_deps,
	),
)
