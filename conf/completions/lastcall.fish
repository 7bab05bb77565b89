# Completion of lastcall(1) for fish. Service names come from the running supervisor.

# With `words`, prints the command and its operands so far; with `address`, the -c and -s options.
function __lastcall_typed -a part
    set -l typed (commandline -opc)
    # The dash stands in for a value that is still being typed.
    argparse -i c/config= s/socket= n/lines= grace= for= timeout= from= soak= canary= since= \
        -- $typed[2..] - 2>/dev/null
    if test $part = words
        string match -v -- '-*' $argv
    else
        string replace -r '^(--\w+=)~' "\${1}$HOME" -- --config=$_flag_config --socket=$_flag_socket
    end
end

function __lastcall_in
    contains -- (__lastcall_typed words)[1] $argv
end

function __lastcall_at -a words
    set -l typed (__lastcall_typed words)
    test "$typed" = "$words"
end

function __lastcall_services
    command lastcall (__lastcall_typed address) status --names 2>/dev/null
end

function __lastcall_keys
    command lastcall help run | string replace -rf '^  (--[a-z-]+).*' '$1'
end

function __lastcall_command -a name summary
    complete -c lastcall -n '__lastcall_at ""; or __lastcall_at help' -a $name -d $summary
end

complete -c lastcall -f
__lastcall_command run 'Supervise a config, or wrap one command'
__lastcall_command check 'Report the faults of a config'
__lastcall_command status 'Show each instance'
__lastcall_command start 'Start services, and what they need'
__lastcall_command terminate 'Stop services gracefully'
__lastcall_command stop 'Stop services gracefully'
__lastcall_command kill 'Stop services at once'
__lastcall_command wait 'Wait until services have stopped, or are ready'
__lastcall_command restart 'Stop services, then start them'
__lastcall_command upgrade 'Deploy a new release, or keep the old one'
__lastcall_command promote 'Upgrade every instance to the release of the canary'
__lastcall_command rollback 'Return to the previous good release'
__lastcall_command reload 'Reread the config, and upgrade what changed'
__lastcall_command signal 'Send a signal to main processes'
__lastcall_command exec 'Run a command as a service runs'
__lastcall_command logs 'Show recent output'
__lastcall_command events 'Stream state changes'
__lastcall_command history 'Show past starts, exits and deploys'
__lastcall_command shutdown 'Stop everything, then the supervisor'
__lastcall_command reexec 'Replace the supervisor by the binary on disk'
__lastcall_command import 'Convert a supervisord config, unit, Procfile or crontab'
__lastcall_command help 'Describe a command'

set -l named status start terminate stop kill wait restart upgrade promote rollback signal logs \
    events history
set -l changing start terminate stop kill restart upgrade promote rollback reload shutdown reexec
complete -c lastcall -n "__lastcall_in $named; and not __lastcall_at signal" -a '(__lastcall_services)'
complete -c lastcall -n '__lastcall_at exec' -a '(__lastcall_services)'
complete -c lastcall -n '__lastcall_at signal' -a 'HUP INT QUIT KILL USR1 USR2 TERM CONT STOP WINCH'
complete -c lastcall -n '__lastcall_in run check import' -F
complete -c lastcall -n '__lastcall_in run' -a '(__lastcall_keys)'

complete -c lastcall -s c -l config -rF -d 'The config'
complete -c lastcall -s s -l socket -rF -d 'The control socket'
complete -c lastcall -s h -l help -d 'Show help'
complete -c lastcall -n '__lastcall_at ""' -s V -l version -d 'Show the version'
complete -c lastcall -n "__lastcall_in $named" -s a -l all -d 'Every service'
complete -c lastcall -n "__lastcall_in $changing" -l no-wait -d 'Return once it is accepted'
complete -c lastcall -n '__lastcall_in terminate stop shutdown' -l grace -x -d 'Allow this long'
complete -c lastcall -n '__lastcall_in check status events history' -l json -d 'Print JSON'
complete -c lastcall -n '__lastcall_in check' -l show-env -d 'Add variables and their values'
complete -c lastcall -n '__lastcall_in status' -l names -d 'Print only names'
complete -c lastcall -n '__lastcall_in status' -l usage -d 'Add memory and CPU time'
complete -c lastcall -n '__lastcall_in upgrade rollback reload' -l soak -x -d 'Soak this long'
complete -c lastcall -n '__lastcall_in upgrade' -l canary -x -d 'Give one new instance this share'
complete -c lastcall -n '__lastcall_in logs history' -l since -xa 'today yesterday' -d 'From this time on'
complete -c lastcall -n '__lastcall_in shutdown' -l reboot -d 'As the init of a machine, reboot it'
complete -c lastcall -n '__lastcall_in wait' -l for -xa 'stopped ready' -d 'The state to wait for'
complete -c lastcall -n '__lastcall_in wait' -l timeout -x -d 'Give up after this long'
complete -c lastcall -n '__lastcall_in reload' -l dry-run -d 'Change nothing'
complete -c lastcall -n '__lastcall_in logs' -s f -l follow -d 'Go on showing output'
complete -c lastcall -n '__lastcall_in logs' -s n -l lines -x -d 'Start with this many lines'
complete -c lastcall -n '__lastcall_in import' -l from -xa 'supervisord systemd procfile crontab system-crontab' -d 'The format'
