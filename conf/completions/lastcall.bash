# shellcheck shell=bash
# Completion of lastcall(1) for bash. Service names come from the running supervisor.

# Words are compared, never expanded: a service's name is not shell code.
_lastcall_match() {
	local word
	for word; do
		[[ $word == "$current"* ]] && COMPREPLY+=("$word")
	done
	return 0
}

_lastcall() {
	local current=${COMP_WORDS[COMP_CWORD]} command='' pending='' operands=0 word i
	local -a address=() options=() names=()
	COMPREPLY=()

	# bash makes three words of --option=value.
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $word == = ]]; then
			continue
		elif [[ $pending ]]; then
			case $pending in
			-c | --config | -s | --socket) address+=("$pending" "${word/#\~/$HOME}") ;;
			esac
			pending=''
			continue
		fi
		case $word in
		--)
			compopt -o default 2>/dev/null
			((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
			return 0
			;;
		-c | --config | -s | --socket | -n | --lines | --grace | --for | --timeout | --from | \
			--soak | --canary | --since)
			pending=$word
			;;
		-*) ;;
		*) if [[ $command ]]; then ((++operands)); else command=$word; fi ;;
		esac
	done
	[[ $current == = ]] && current=''

	case $pending in
	'') ;;
	--for) _lastcall_match stopped ready; return ;;
	--since) _lastcall_match today yesterday; return ;;
	--from) _lastcall_match supervisord systemd procfile crontab system-crontab; return ;;
	-c | --config | -s | --socket) compopt -o default 2>/dev/null; return 0 ;;
	*) return 0 ;;
	esac

	if [[ $current == -* ]]; then
		mapfile -t options < <("$1" help ${command:+"$command"} 2>/dev/null |
			sed -nE 's/^ {2}(-., | {4})?(--[a-z-]+).*/\2/p')
		_lastcall_match "${options[@]}"
		return
	fi

	case $command:$operands in
	:0 | help:0)
		_lastcall_match run check status start terminate stop kill wait restart upgrade \
			promote rollback reload signal exec logs events history shutdown reexec import help
		;;
	signal:0) _lastcall_match HUP INT QUIT KILL USR1 USR2 TERM CONT STOP WINCH TTIN TTOU ;;
	check:0 | import:0) compopt -o default 2>/dev/null ;;
	status:* | start:* | terminate:* | stop:* | kill:* | wait:* | restart:* | upgrade:* | \
		promote:* | rollback:* | signal:* | exec:0 | logs:* | events:* | history:*)
		mapfile -t names < <("$1" "${address[@]}" status --names 2>/dev/null)
		_lastcall_match "${names[@]}"
		;;
	esac
	return 0
}

complete -F _lastcall lastcall
