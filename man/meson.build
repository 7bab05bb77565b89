scdoc = find_program('scdoc', required: false, disabler: true)
render = find_program('render')

pages = [
	'lastcall-container.7',
	'lastcall-deploy.7',
	'lastcall-handoff.7',
	'lastcall-import.1',
	'lastcall-jobs.7',
	'lastcall-logs.7',
	'lastcall-processes.7',
	'lastcall-recovery.7',
	'lastcall-speed.7',
	'lastcall-systemd.7',
	'lastcall.1',
	'lastcall.3',
	'lastcall.7',
	'lastcall.ini.5',
]

foreach page : pages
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
