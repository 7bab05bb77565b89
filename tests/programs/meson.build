# These stand in for users' programs, so they are built without sanitizers.
unsanitized = ['b_sanitize=none']

executable('idle', 'idle.c', link_args: '-static', pie: false,
	override_options: unsanitized + 'b_pie=false')
executable('http-server', 'http-server.c', override_options: unsanitized)
executable('puppet', 'puppet.c', override_options: unsanitized)
shared_module('clock-step', 'clock-step.c', name_prefix: '', override_options: unsanitized)
shared_module('scarce-memory', 'scarce-memory.c', name_prefix: '', override_options: unsanitized)
executable('refuse', 'refuse.c', override_options: unsanitized)
