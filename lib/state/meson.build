state = declare_dependency(
	dependencies: base,
	link_with: static_library('state', 'supervisor.c', 'version1.c', dependencies: base),
)
