log_rig = static_library('log-rig', 'rig.c', include_directories: tests_inc, dependencies: log)

log_wraps = '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=pipe2,--wrap=tee,--wrap=splice'

foreach name : ['lines', 'files', 'stall', 'recovery', 'reader', 'history', 'faults']
	test(
		'log-' + name,
		executable(
			'test-log-' + name,
			name + '.c',
			include_directories: tests_inc,
			link_with: log_rig,
			link_args: name == 'faults' ? [log_wraps] : [],
			dependencies: log,
		),
		timeout: 300,
	)
endforeach
