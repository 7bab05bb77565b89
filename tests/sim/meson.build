sim_link_args = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'free',
	'release_rebase', 'release_folder', 'release_name']
	sim_link_args += '-Wl,--wrap=' + name
endforeach

sim = executable(
	'sim',
	'answers.c',
	'checks.c',
	'configs.c',
	'deploys.c',
	'heap.c',
	'host.c',
	'main.c',
	'pauses.c',
	'processes.c',
	'releases.c',
	'requests.c',
	'storm.c',
	'turns.c',
	dependencies: [core],
	link_args: sim_link_args,
)
test('sim', sim, args: ['1', get_option('b_sanitize') == 'none' ? '30000' : '8000'], timeout: 300)
# A server of a rejected release exits 0 while its slot goes back to a oneshot.
test('sim-revert-to-oneshot', sim, args: ['391653', '1'])
# A reload makes a server a job, and so calls off a deploy that another service is in.
test('sim-server-becomes-job', sim, args: ['541012', '1'])
