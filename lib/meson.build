lib_inc = include_directories('.')

# In dependency order: a folder includes only from those above it.
subdir('base')
subdir('config')
subdir('core')
subdir('os')
subdir('net')
subdir('relay')
subdir('log')
subdir('control')
subdir('supervisor')
subdir('import')
subdir('client')
