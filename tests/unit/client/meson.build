# test_library.py builds these against the installed library; here they get our warnings and lint.
executable('library-user', '../../programs/library-user.c', dependencies: client)
executable('counter', '../../../conf/counter.c', dependencies: client)
