scdoc = find_program('scdoc', required: false, disabler: true)
render = find_program('render')

foreach page : run_command('sh', '-c', 'cd "$0" && ls *.scd | sed s/.scd$//', meson.current_source_dir(), check: true).stdout().split()
	custom_target(
		page,
		input: page + '.scd',
		output: page,
		command: [render, scdoc, '@INPUT@'],
		capture: true,
		install: true,
		install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
	)
endforeach
