scdoc = find_program('scdoc', required: false, disabler: true)
render = find_program('render')

foreach page : ['lastcall.1', 'lastcall-import.1', 'lastcall.3', 'lastcall.ini.5', 'lastcall.7']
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
