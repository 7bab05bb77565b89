executable(
	'lastcall',
	'client.c',
	'main.c',
	'output.c',
	dependencies: [control, supervisor, importer],
	install: true,
)
