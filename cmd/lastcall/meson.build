sources = ['client.c', 'exec.c', 'main.c', 'output.c']
link_args = []
if get_option('static')
	link_args += get_option('b_pie') ? '-static-pie' : '-static'
endif
if get_option('static') and cc.has_header('nss.h')
	sources += 'static/nss.c'
	foreach lookup : ['getpwnam', 'getpwuid', 'getgrnam', 'getgrouplist', 'getaddrinfo']
		link_args += '-Wl,--wrap=' + lookup
	endforeach
endif

executable(
	'lastcall',
	sources,
	dependencies: [control, supervisor, importer, relay],
	link_args: link_args,
	install: true,
)
