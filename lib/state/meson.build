state = declare_dependency(
	dependencies: base,
	link_with: static_library('state', 'version1.c', dependencies: base),
)
