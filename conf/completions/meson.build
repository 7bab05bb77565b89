install_data(
	'lastcall.bash',
	rename: 'lastcall',
	install_dir: get_option('datadir') / 'bash-completion/completions',
)
# Debian's zsh looks in site-functions only under /usr/local.
zsh_folder = get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'
install_data('_lastcall', install_dir: get_option('datadir') / 'zsh' / zsh_folder)
install_data('lastcall.fish', install_dir: get_option('datadir') / 'fish/vendor_completions.d')
