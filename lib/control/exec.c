/* The `exec` command. */
#include "control/session.h"

void exec_answer(struct session *session) {
	session_fail(session, RESULT_USAGE, "this supervisor has no exec command");
}
