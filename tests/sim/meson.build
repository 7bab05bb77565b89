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
foreach story, seed : {
	'a-rejected-server-exits-0-while-its-slot-goes-back-to-a-oneshot': '391653',
	'a-reload-makes-a-job-of-a-server-in-a-deploy': '541012',
	'a-second-need-fails-during-a-recycle': '1093527',
	'the-previous-release-is-a-oneshot': '1165336',
	'a-launch-follows-a-reload-that-ran-out-of-memory': '1481438',
	'a-reload-follows-a-revert-that-could-not-go-back': '1942489',
	'a-promoted-canary-is-older-than-the-old-instance': '2269896',
	'a-reload-finds-an-instance-that-a-revert-has-told-to-stop': '3804516',
	'a-oneshot-is-a-job-only-while-its-upgrade-begins': '3860960',
}
	test('sim-' + story, sim, args: [seed, '1'])
endforeach
