log_rig = static_library('log-rig', 'rig.c', include_directories: tests_inc, dependencies: log)

foreach name : ['lines', 'files', 'stall', 'recovery', 'reader']
	test(
		'log-' + name,
		executable(
			'test-log-' + name,
			name + '.c',
			include_directories: tests_inc,
			link_with: log_rig,
			dependencies: log,
		),
		timeout: 300,
	)
endforeach
