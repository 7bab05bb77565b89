lastcall-recovery(7)

# NAME

lastcall-recovery - crashes, takeover, reexec and saved state

# TAKEOVER

A crash of the supervisor is an ordinary way for it to stop. Services keep running
and serving. The next *lastcall run* on the same socket takes them over with their
pids, restart counts, generations and releases. *lastcall shutdown* stops what a
dead supervisor left, in order and with hooks, whatever has become of the config.

- What was wanted still is: a terminated service stays stopped, and a finished
  oneshot does not run again.
- A stop keeps its first deadline, and its hook does not run twice.
- An interrupted upgrade ends with one generation of each instance. A release or a
  config that was rejected stays rejected.
- An interrupted shutdown is finished, and then everything starts afresh.
- A config that was edited meanwhile is applied as a reload.
- After a clean shutdown, a reboot or a restart of the container, the start is
  fresh.

While any service runs, a takeover goes on without whatever it can, and logs why:

*The config has faults, is gone or cannot be applied*
	The saved settings stay in force until a *reload* succeeds. This covers a
	new *http* port that is busy, and a full disk under the state.

*The control socket or the saved http port cannot be opened*
	It is tried again every second.

*There is no room for another process*
	The keeper is started once there is.

*Descriptors are scarce*
	Exits are polled for. If the limit has been lowered so far that a listener or an
	output pipe no longer fits, its service is left running without it. That service
	waits once its pipe is full.

If the state is damaged, is from a later version, is another user's, or belongs to
another config whose services still run, lastcall says so, signals nothing and exits.

# REEXEC

*lastcall reexec* is a takeover on purpose, by the binary that is now at the path by
which the supervisor was started. It keeps its pid, and stays its services' parent.
The folder that it was started in may have gone.

The new binary is first asked whether it can read the config and the state. If it
cannot, or takes over 10 s, nothing changes. The exit code is 1 then, and also if
the new binary runs but had to do without something; the message says which.

## From 0.1.0

Install this version and run *lastcall reexec*, or *lastcall run* after a crash. The
state is converted, and a service whose section has not changed is not restarted.
One with no *handoff* keeps its socket until it is next launched. Relays of 0.1.0
serve until their instances end.

The conversion needs room for a second copy of the state, about 450 bytes for each
instance. Without that it changes nothing. 0.1.0 cannot take over afterwards.

# THE KEEPER

A second process, _lastcall-keeper_, shares the supervisor's descriptors and sleeps.
When the supervisor dies it holds the listeners, output pipes, readiness channels
and settings for the next one. It ends with the last service, and leaves unread
output in the state folder. If clients are queued for a restart, it waits up to 30 s
more. PID 1 and the wrapper have no keeper.

If the keeper is killed too, nothing runs twice, but:

- Listeners are lost, so their services are stopped gracefully and started again.
  Output is regained through /proc.
- A release forgets where its links led and what its env files held. Its next launch
  follows them anew, and there is no earlier release to roll back to.
- *command* and *env* come from the config, where the section is unchanged. An
  instance whose section has changed or cannot be read is still watched, logged and
  stopped as it was set up, but its settings cannot be launched again.

# SAVED STATE

State is in the folder _SOCKET_.state, which only its owner may enter. It does not
outlive a boot: a pid in it counts only together with its start time, the boot and
the pid namespace. Secrets are not written there. *command*, *env*, *on_failure*,
*health_header* and the text of env files are kept in memory that the keeper holds.
The source's _lib/state_ describes the format, which is version 2.

A socket or state folder that is deleted is made again within a second, or by a
wrapper when a client next looks for it. A derived socket moves if its folder cannot
be made again, as when a logout removes _$XDG_RUNTIME_DIR_. If they are deleted
while no supervisor runs, the next one gets the state from the keeper.

# LIMITS

- While no supervisor runs, nothing is restarted, no deadline is enforced, and a
  service that fills its output pipe (64 KiB or more) waits.
- A service that was taken over after a crash is not the new supervisor's child. Its
  exit status is unknown if it ends while no supervisor runs, and before Linux 6.15
  it often is afterwards too. A oneshot that ends so has failed, and is not run again
  unasked.
- A crash of the supervisor sends a service the signal that it has asked for at its
  parent's death (PR_SET_PDEATHSIG). A reexec does not.
- If the supervisor, the keeper and the state folder are all lost, the next start
  knows nothing of the services that still run.
- Metrics, the wording of past failures and the console's history for *logs* start
  anew.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7)
