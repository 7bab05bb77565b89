llhttp = dependency('libllhttp', method: 'pkg-config', version: '>=8.1', static: true, required: false)
if not llhttp.found()
	# Debian 12 has no library, but node-llhttp carries the sources.
	llhttp_sources = '/usr/share/llhttp'
	if not import('fs').is_dir(llhttp_sources)
		error('llhttp is missing: install libllhttp-dev, llhttp-devel or node-llhttp')
	endif
	llhttp_inc = include_directories('/usr/share/include/llhttp', is_system: true)
	llhttp = declare_dependency(
		include_directories: llhttp_inc,
		link_with: static_library(
			'llhttp',
			llhttp_sources / 'api.c',
			llhttp_sources / 'http.c',
			llhttp_sources / 'llhttp.c',
			c_args: ['-w', '-DLLHTTP_STRICT_MODE=1'],
			override_options: kept_apart,
			include_directories: llhttp_inc,
		),
	)
endif

relay_deps = [base, config, os, net, libev, llhttp]
relay = declare_dependency(
	dependencies: relay_deps,
	link_with: static_library(
		'relay',
		'backend.c',
		'complaint.c',
		'connection.c',
		'exchange.c',
		'flow.c',
		'forwarded.c',
		'framer.c',
		'head.c',
		'main.c',
		'observer.c',
		'proxy.c',
		'queue.c',
		'relay.c',
		'request.c',
		'response.c',
		'side.c',
		'sniff.c',
		'splice.c',
		'timeout.c',
		'tunnel.c',
		dependencies: relay_deps,
		override_options: kept_apart,
	),
)
