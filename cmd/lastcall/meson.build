sources = ['client.c', 'exec.c', 'main.c', 'output.c']
link_args = []
if cc.get_linker_id() in ['ld.bfd', 'ld.lld']
	link_args += '-T' + meson.current_source_dir() / 'layout.ld'
endif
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
	link_depends: 'layout.ld',
	install: true,
)
