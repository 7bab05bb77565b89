/* The `history` command. */
#include "control/session.h"

void history_answer(struct session *session) {
	session_fail(session, RESULT_USAGE, "this supervisor has no history command");
}

void history_note_request(struct session *session) {
}
