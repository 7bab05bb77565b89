config = declare_dependency(
	dependencies: [base, inih],
	link_with: static_library(
		'config',
		'address.c',
		'config.c',
		'env.c',
		'envfile.c',
		'keys.c',
		'path.c',
		'textfile.c',
		'words.c',
		dependencies: [base, inih],
	),
)
