tests_inc = include_directories('.')

if get_option('tests')
	subdir('unit')
	subdir('sim')
	subdir('programs')
	subdir('bench')
endif
if get_option('fuzz')
	subdir('fuzz')
endif
