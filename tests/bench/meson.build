executable('beacon', 'beacon.c', link_args: '-static', pie: false,
	override_options: unsanitized + 'b_pie=false')
executable('bare', 'bare.c', override_options: unsanitized)
