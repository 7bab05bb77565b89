os = declare_dependency(
	dependencies: [base],
	link_with: static_library(
		'os',
		'held.c',
		'table.c',
		dependencies: [base],
	),
)
