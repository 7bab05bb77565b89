lib_inc = include_directories('.')

# For the libraries that cmd/lastcall/layout.ld names.
kept_apart = ['b_lto=false']

# In dependency order: a folder includes only from those above it.
subdir('base')
subdir('config')
subdir('state')
subdir('core')
subdir('os')
subdir('net')
subdir('relay')
subdir('log')
subdir('control')
subdir('supervisor')
subdir('import')
subdir('client')
