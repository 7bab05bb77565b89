config_rig = static_library('config-rig', 'rig.c', include_directories: tests_inc, dependencies: config)

foreach name : ['units', 'words', 'syntax', 'faults', 'saved', 'release']
	test(
		'config-' + name,
		executable(
			'test-config-' + name,
			name + '.c',
			include_directories: tests_inc,
			link_with: config_rig,
			dependencies: config,
		),
		timeout: 300,
	)
endforeach

failing = []
foreach function : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup']
	failing += '-Wl,--wrap=' + function
endforeach
test(
	'config-memory',
	executable(
		'test-config-memory',
		'memory.c',
		include_directories: tests_inc,
		link_with: config_rig,
		link_args: failing,
		dependencies: config,
	),
	timeout: 300,
)
