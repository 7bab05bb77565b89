liblastcall = shared_library(
	'lastcall',
	'ready.c',
	'shutdown.c',
	include_directories: lib_inc,
	dependencies: [threads],
	# Its thread and its signal handler must outlive a dlclose.
	link_args: [
		'-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
		'-Wl,-z,nodelete',
	],
	link_depends: 'exports.map',
	# clang leaves a sanitizer's symbols for the program to bring.
	override_options: ['b_lundef=false'],
	version: '0.1.0',
	install: true,
)
install_headers('lastcall.h')
import('pkgconfig').generate(
	liblastcall,
	description: 'Save state when a supervisor stops the service, and report readiness',
)

client = declare_dependency(
	include_directories: include_directories('.'),
	dependencies: [threads],
	link_with: liblastcall,
)
