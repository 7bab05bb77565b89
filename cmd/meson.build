subdir('lastcall')
