project(
	'lastcall',
	'c',
	version: '0.2.0',
	meson_version: '>=0.61',
	default_options: [
		'warning_level=2',
		# The time goes to the kernel and to libc, and all of the program's size counts as memory.
		'optimization=s',
		'debug=true',
		'b_lto=true',
		'b_pie=true',
	],
)

cc = meson.get_compiler('c')
compiler_floor = {'gcc': '>=16', 'clang': '>=22'}
if not cc.version().version_compare(compiler_floor.get(cc.get_id(), '<0'))
	error('lastcall needs GCC 16 or clang 22, or later, and this is', cc.get_id(), cc.version())
endif
libexec_dir = get_option('prefix') / get_option('libexecdir') / 'lastcall'

add_project_arguments(
	# meson 1.0 does not know this standard as a c_std.
	'-std=c23',
	'-D_GNU_SOURCE',
	'-D_TIME_BITS=64',
	'-DLASTCALL_VERSION="@0@"'.format(meson.project_version()),
	'-DLASTCALL_STATIC=@0@'.format(get_option('static').to_int()),
	cc.get_supported_arguments(
		'-Wshadow',
		'-Wvla',
		'-Wformat=2',
		'-Wstrict-prototypes',
		'-Wmissing-prototypes',
		'-Wno-unused-parameter',
		# libev's watcher macros cast between watcher types.
		'-fno-strict-aliasing',
		# Or 0.1 is no constexpr double on the x87.
		'-fexcess-precision=fast',
		'-fstack-protector-strong',
		'-fstack-clash-protection',
		'-fcf-protection',
		'-ffunction-sections',
		'-fdata-sections',
		'-fno-plt',
		# With -Os, GCC would copy short strings by a slow instruction.
		'-mstringop-strategy=libcall',
	),
	language: 'c',
)
if get_option('optimization') not in ['0', 'g', 'plain'] and get_option('b_sanitize') == 'none'
	# With the flags above, this is all of -fhardened but the zeroing of every local buffer.
	add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3', language: 'c')
	# Nothing unwinds at run time, and debuggers have .debug_frame.
	add_project_arguments('-fno-asynchronous-unwind-tables', language: 'c')
endif
if not cc.has_header_symbol('features.h', '__GLIBC__')
	add_project_arguments('-include', meson.current_source_dir() / 'lib/base/musl.h', language: 'c')
endif
if get_option('fuzz')
	add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
add_project_link_arguments(
	'-Wl,-z,relro,-z,now,-z,noexecstack',
	'-Wl,--gc-sections',
	language: 'c',
)
if cc.has_header_symbol('elf.h', 'DT_RELR')
	add_project_link_arguments(
		cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'),
		language: 'c',
	)
endif

# Debian has no pkg-config file for libev.
libev = cc.find_library('ev', has_headers: 'ev.h')
inih = dependency('inih')
# Loading these two small libraries is a tenth of the time of a command.
if get_option('static_deps')
	static_libev = cc.find_library('ev', static: true, required: false)
	static_inih = cc.find_library('inih', static: true, required: false)
	libev = static_libev.found() ? static_libev : libev
	inih = static_inih.found() ? static_inih : inih
endif
threads = dependency('threads')

subdir('lib')
subdir('cmd')
subdir('conf')
subdir('man')
if get_option('tests') or get_option('fuzz')
	subdir('tests')
endif
