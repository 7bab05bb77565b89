foreach name : ['import-supervisord', 'import-systemd', 'import-procfile', 'crontab']
	executable('fuzz-' + name, name + '.c', dependencies: importer, link_args: '-fsanitize=fuzzer')
endforeach

foreach name : ['config', 'words', 'envfile', 'schedule']
	executable('fuzz-' + name, name + '.c', dependencies: config, link_args: '-fsanitize=fuzzer')
endforeach

executable(
	'fuzz-relay',
	'relay.c',
	include_directories: tests_inc,
	dependencies: relay,
	link_args: '-fsanitize=fuzzer',
)

executable('fuzz-request', 'request.c', dependencies: control, link_args: '-fsanitize=fuzzer')

foreach name : ['notify', 'state']
	executable('fuzz-' + name, name + '.c', dependencies: supervisor, link_args: '-fsanitize=fuzzer')
endforeach
