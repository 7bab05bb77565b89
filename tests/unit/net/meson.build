net_wraps = []
foreach call : ['listen', 'rename', 'setsockopt', 'shutdown', 'socket', 'unlink']
	net_wraps += '-Wl,--wrap=' + call
endforeach

net_rig = static_library('net-rig', 'rig.c', include_directories: tests_inc, dependencies: net)
foreach name : ['drain', 'listeners', 'probe', 'steering']
	test(
		'net-' + name,
		executable(
			'net-' + name,
			name + '.c',
			include_directories: tests_inc,
			dependencies: net,
			link_whole: net_rig,
			link_args: net_wraps,
		),
		timeout: 120,
	)
endforeach
