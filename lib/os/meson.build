os = declare_dependency(
	dependencies: [base, libev],
	link_with: static_library(
		'os',
		'account.c',
		'children.c',
		'folder.c',
		'held.c',
		'keeper.c',
		'loop.c',
		'process.c',
		'signals.c',
		'spawn-child.c',
		'spawn.c',
		'table.c',
		'tree.c',
		dependencies: [base, libev],
	),
)
