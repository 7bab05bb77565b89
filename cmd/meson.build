subdir('lastcall')
subdir('lastcall-relay')
