/* How requests wait for slots, and get their one answer. */
#include <stdlib.h>

#include "core/deploy.h"
#include "core/internal.h"

#define watch_of(at) CONTAINER_OF(at, struct watch, link)

int request_reserve(struct request *request, size_t watch_count, struct error *error) {
	request->watches = calloc(watch_count + 1, sizeof(struct watch));
	request->watch_count = request->pending = 0;
	request->kill_count = request->connections_cut = 0;
	return request->watches != nullptr ? 0 : error_no_memory(error);
}

void request_watch_deploy(struct request *request, struct slot *slot, enum awaits awaits,
                          struct deploy *deploy) {
	if (request != nullptr) {
		struct watch *watch = &request->watches[request->watch_count++];
		*watch = (struct watch){.request = request,
		                        .slot = slot,
		                        .deploy = deploy,
		                        .awaits = (uint8_t)awaits};
		list_append(&slot->watches, &watch->link);
		request->pending++;
		slot_touch(slot);
	}
}

void request_watch(struct request *request, struct slot *slot, enum awaits awaits) {
	request_watch_deploy(request, slot, awaits, nullptr);
}

void core_forget(struct request *request) {
	for (size_t i = 0; i < request->watch_count; i++) {
		list_remove(&request->watches[i].link);
	}
	list_remove(&request->link);
	free(request->watches);
	free(request->killed);
	buf_finish(&request->notes);
	request->watches = nullptr;
	request->killed = nullptr;
	request->watch_count = request->pending = 0;
}

static bool asks_for_stop(const struct request *request) {
	return request->verb == VERB_TERMINATE || request->verb == VERB_WAIT_STOPPED;
}

static void add_notes(struct request *request, struct buf *text) {
	buf_add(text, request->notes.data, request->notes.length);
	if (request->connections_cut > 0) {
		buf_printf(text,
		           "%u open connection%s had to be cut, when drain_timeout was over\n",
		           request->connections_cut, request->connections_cut == 1 ? "" : "s");
	}
	if (request->kill_count > 0 && !asks_for_stop(request)) {
		buf_printf(text,
		           "an instance of %s did not stop in time, and was killed by SIGKILL",
		           request->killed != nullptr ? request->killed : "a service");
		if (request->kill_count > 1) {
			buf_printf(text, ", as were %u more", request->kill_count - 1);
		}
		buf_add_char(text, '\n');
	}
}

/* `subject` begins the message. It may be nullptr, and so may `message` and `output`. */
static void answer(struct request *request, enum result result, const char *subject,
                   const char *message, const char *output) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	add_notes(request, &text);
	if (message != nullptr) {
		buf_printf(&text, "%s%s%s\n", subject != nullptr ? subject : "",
		           subject != nullptr ? " " : "", message);
	}
	if (text.length > 0 && !text.failed) {
		text.data[text.length - 1] = '\0';
		message = text.data;
	}
	core_forget(request);
	request->answered(request,
	                  &(struct answer){.result = result, .message = message, .output = output});
}

static void answer_failure(struct request *request, const char *subject, const char *message,
                           const struct slot *speaker, const struct buf *output) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	if (speaker != nullptr && output->length > 0) {
		buf_printf(&text, "Last output of %s:\n%s", slot_label(speaker).text,
		           buf_text(output));
	}
	answer(request, RESULT_FAILED, subject, message,
	       text.length > 0 && !text.failed ? text.data : nullptr);
}

static void satisfy(struct watch *watch) {
	list_remove(&watch->link);
	watch->request->pending--;
}

static void note_kill(struct watch *watch) {
	struct request *request = watch->request;
	request->kill_count++;
	if (request->killed == nullptr) {
		text_replace(&request->killed, slot_label(watch->slot).text);
	}
}

static void fail(struct watch *watch, enum result result, const char *why) {
	answer(watch->request, result, slot_label(watch->slot).text, why, nullptr);
}

static const char *why_down(const struct slot *slot) {
	if (slot_core(slot)->record.shutting_down) {
		return "is being shut down";
	}
	return slot->failure != nullptr ? slot->failure : "was stopped before it was ready";
}

static void review(struct watch *watch) {
	const struct slot *slot = watch->slot;
	const struct slot_record *record = slot->record;
	switch ((enum awaits)watch->awaits) {
	case AWAITS_START:
	case AWAITS_READY:
		if (slot_has(slot, FACT_UP)) {
			satisfy(watch);
		} else if (record->retired) {
			fail(watch, RESULT_NO_SERVICE, "was removed from the config");
		} else if (watch->awaits == AWAITS_START ? !slot_wanted(slot)
		                                         : record->outcome == OUTCOME_FAILED) {
			fail(watch, RESULT_FAILED, why_down(slot));
		}
		break;
	case AWAITS_STOP:
		if (record->stop_reason == STOP_NONE) {
			satisfy(watch);
		}
		break;
	case AWAITS_IDLE:
		if (!slot_alive(slot) && !slot_wanted(slot)) {
			if (record->last_exit.overdue) {
				note_kill(watch);
			}
			satisfy(watch);
		}
		break;
	case AWAITS_DEPLOY:
	case AWAITS_REVERT:
		break;
	case AWAITS_NOTHING:
		satisfy(watch);
		break;
	}
}

/* A request has one watch on a slot at most, so answering it leaves the next link in place. */
void watches_review(struct slot *slot) {
	list_for_each_safe (link, &slot->watches) {
		review(watch_of(link));
	}
}

void watches_satisfy(struct slot *slot, enum awaits awaits) {
	list_for_each (link, &slot->watches) {
		if (watch_of(link)->awaits == awaits) {
			watch_of(link)->awaits = AWAITS_NOTHING;
		}
	}
}

void watches_fail(struct slot *slot, enum awaits awaits, struct instance *culprit,
                  const char *why) {
	list_for_each_safe (link, &slot->watches) {
		if (watch_of(link)->awaits == awaits) {
			[[gnu::cleanup(buf_finish)]] struct buf output = {};
			if (culprit != nullptr) {
				host_last_output(culprit, &output);
			}
			answer_failure(watch_of(link)->request, slot_label(slot).text, why, slot,
			               &output);
		}
	}
}

void watches_end_deploy(struct slot *slot, const struct deploy *deploy, const char *failure) {
	list_for_each_safe (link, &slot->watches) {
		struct watch *watch = watch_of(link);
		if (watch->deploy != deploy) {
			continue;
		}
		if (failure == nullptr ||
		    (watch->awaits == AWAITS_REVERT && deploy->stuck == nullptr)) {
			satisfy(watch);
		} else {
			answer_failure(watch->request, nullptr, failure, deploy->blamed,
			               &deploy->output);
		}
	}
}

/* Whether the request is what stops an instance of the slot now. */
static bool causes_stop(const struct watch *watch) {
	enum verb verb = watch->request->verb;
	return watch->deploy != nullptr
	               ? takes_part(watch->slot, watch->deploy)
	               : verb == VERB_TERMINATE || verb == VERB_RESTART || verb == VERB_RELOAD;
}

void watches_note_kill(struct slot *slot) {
	list_for_each (link, &slot->watches) {
		if (causes_stop(watch_of(link))) {
			note_kill(watch_of(link));
		}
	}
}

void watches_note_cut(struct slot *slot, unsigned connections) {
	list_for_each (link, &slot->watches) {
		if (causes_stop(watch_of(link))) {
			watch_of(link)->request->connections_cut += connections;
		}
	}
}

static void conclude(struct core *core, struct request *request) {
	if (request->verb == VERB_SHUTDOWN && core->record.killed) {
		answer(request, RESULT_KILLED, nullptr,
		       "everything has stopped, but some of it only by SIGKILL", nullptr);
	} else if (request->kill_count > 0 && asks_for_stop(request)) {
		answer(request, RESULT_KILLED, request->killed != nullptr ? request->killed : "it",
		       "has stopped, but only by SIGKILL", nullptr);
	} else {
		answer(request, RESULT_OK, nullptr, nullptr, nullptr);
	}
}

void requests_advance(struct core *core) {
	bool finished = core_finished(core);
	list_for_each_safe (link, &core->requests) {
		struct request *request = CONTAINER_OF(link, struct request, link);
		if (request->verb == VERB_SHUTDOWN ? finished : request->pending == 0) {
			conclude(core, request);
		} else if (finished) {
			answer(request, RESULT_FAILED, nullptr, "the supervisor has shut down",
			       nullptr);
		}
	}
}
