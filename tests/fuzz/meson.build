
foreach name : ['import-supervisord', 'import-systemd', 'import-procfile']
	executable('fuzz-' + name, name + '.c', dependencies: importer, link_args: '-fsanitize=fuzzer')
endforeach

foreach name : ['config', 'words', 'envfile']
	executable('fuzz-' + name, name + '.c', dependencies: config, link_args: '-fsanitize=fuzzer')
endforeach
