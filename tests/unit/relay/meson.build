test(
	'relay-exchange',
	executable('relay-exchange', 'exchange.c', include_directories: tests_inc, dependencies: relay),
)
