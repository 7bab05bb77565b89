# These stand in for users' programs, so they are built without sanitizers.
unsanitized = ['b_sanitize=none']

executable('idle', 'idle.c', link_args: '-static', pie: false,
	override_options: unsanitized + 'b_pie=false')
modules = ['clock-step', 'crash-at', 'scarce-memory']
foreach name : modules
	shared_module(name, name + '.c', name_prefix: '', override_options: unsanitized)
endforeach
foreach source : run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split()
	name = source.split('.')[0]
	if name not in modules + ['idle', 'library-user']
		executable(name, source, override_options: unsanitized)
	endif
endforeach
