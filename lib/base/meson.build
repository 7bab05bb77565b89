base = declare_dependency(
	include_directories: lib_inc,
	link_with: static_library(
		'base',
		'array.c',
		'buf.c',
		'error.c',
		'hash.c',
		'strv.c',
		'suggest.c',
		'units.c',
		include_directories: lib_inc,
	),
)
