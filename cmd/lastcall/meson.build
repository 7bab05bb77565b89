if is_variable('supervisor')
	executable(
		'lastcall',
		'client.c',
		'main.c',
		'output.c',
		dependencies: [control, supervisor, importer],
		install: true,
	)
endif
