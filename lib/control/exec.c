#include "control/exec.h"

#include "control/local.h"
#include "control/session.h"

void exec_answer(struct session *session) {
	if (!local_peer_allowed(session->peer.reader.fd, (gid_t)-1)) {
		session_fail(session, RESULT_NO_SUPERVISOR,
		             "access denied: only root and the supervisor's user may use exec");
		return;
	}
	[[gnu::cleanup(selection_finish)]] struct selection selection = {};
	if (!session_select(session, &selection)) {
		return;
	}
	const struct target *target = &selection.targets[0];
	[[gnu::cleanup(buf_finish)]] struct buf words = {};
	struct error error;
	if (host_describe_launch(target->service->slots[target_first(target)], &words, &error) <
	    0) {
		session_fail(session, RESULT_FAILED, "%s: %s", target->service->config->name,
		             error.text);
		return;
	}
	session_print(session, CHANNEL_OUT, &words);
	session_ok(session);
}
