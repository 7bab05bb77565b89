# shellcheck shell=bash
# Sourced by the commands that set up a Debian or Ubuntu machine. A need is WHAT=PACKAGE, where WHAT
# is a program or an absolute path. Its package is installed only if WHAT is missing.

PATH=$PATH:/usr/sbin:/sbin

have() {
	case $1 in
	/*) [ -e "$1" ] ;;
	*) command -v "$1" >/dev/null ;;
	esac
}

# Prints the packages of the needs that are not met.
unmet() {
	local need
	for need; do
		have "${need%%=*}" || echo "${need#*=}"
	done | sort -u
}

apt_as_root() {
	local sudo=()
	[ "$(id -u)" = 0 ] || sudo=(sudo)
	if ! have apt-get || ! have "${sudo[0]:-apt-get}"; then
		echo "That takes apt-get and root or sudo. Install them another way, then try again." >&2
		exit 1
	fi
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null || exit 1
}

update_lists() {
	[ -n "${lists_updated:-}" ] || apt_as_root update
	lists_updated=yes
}

is_packaged() {
	LC_ALL=C apt-cache policy "$1" | grep 'Candidate: [0-9]' >/dev/null
}

install_packages() {
	[ $# -gt 0 ] || return 0
	echo "Installing with apt-get: $*"
	update_lists
	apt_as_root install -y --no-install-recommends "$@"
}

install_needs() {
	local packages
	mapfile -t packages < <(unmet "$@")
	install_packages "${packages[@]}"
}

is_new_compiler() {
	have "$1" && printf '#if __GNUC__ < 16 && __clang_major__ < 22\n#error\n#endif\n' |
		"$1" -E -x c - >/dev/null 2>&1
}

# Sets $CC, unless it is set: meson then checks that one.
choose_compiler() {
	local compiler
	[ -z "${CC:-}" ] || return 0
	for compiler in cc gcc gcc-16 clang-22; do
		if is_new_compiler $compiler; then
			export CC=$compiler
			return
		fi
	done
	update_lists
	for compiler in gcc-16 clang-22; do
		if is_packaged $compiler; then
			install_packages $compiler
			export CC=$compiler
			return
		fi
	done
	echo "lastcall needs GCC 16 or clang 22, which this system does not package:" \
		"install one, such as conda-forge's gcc, and name it in \$CC." >&2
	exit 1
}

# What building lastcall takes, and any further needs.
install_build_needs() {
	choose_compiler
	install_needs /usr/include/stdio.h=libc6-dev meson=meson ninja=ninja-build \
		pkg-config=pkg-config /usr/include/ev.h=libev-dev /usr/include/ini.h=libinih-dev "$@"
	if pkg-config --exists libllhttp || have /usr/share/llhttp/llhttp.c; then
		return
	fi
	echo "Looking for a package of llhttp."
	update_lists
	if is_packaged libllhttp-dev; then
		install_packages libllhttp-dev
	else
		install_packages node-llhttp
	fi
}

# Shows a command's output only if it fails, and then without ninja's progress lines.
quietly() {
	local output
	output=$("$@" 2>&1) && return
	grep -v '^\[[0-9]*/[0-9]*\]' <<<"$output" >&2
	return 1
}

# build_in FOLDER [OPTION]... configures and builds the checkout in the current folder.
build_in() {
	echo "Building in $1"
	{ [ -e "$1/build.ninja" ] || quietly meson setup "$@"; } && quietly ninja -C "$1" -k 0
}
