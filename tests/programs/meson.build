# These stand in for users' programs, so they are built without sanitizers.
unsanitized = ['b_sanitize=none']

executable('idle', 'idle.c', link_args: '-static', pie: false,
	override_options: unsanitized + 'b_pie=false')
foreach name : ['clock-step', 'crash-at', 'scarce-memory']
	shared_module(name, name + '.c', name_prefix: '', override_options: unsanitized)
endforeach
foreach name : ['http-server', 'leaky-server', 'observer', 'puppet', 'refuse']
	executable(name, name + '.c', override_options: unsanitized)
endforeach
