executable('beacon', 'beacon.c', link_args: '-static', pie: false,
	override_options: unsanitized + 'b_pie=false')
executable('bare', 'bare.c', override_options: unsanitized)
executable('bare-log', 'bare-log.c', override_options: unsanitized)
executable('chatter', 'chatter.c', override_options: unsanitized)
executable('bare-relay', 'bare-relay.c', override_options: unsanitized)
executable('bare-wrap', 'bare-wrap.c', override_options: unsanitized)
