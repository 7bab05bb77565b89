/* How requests wait for slots, and get their one answer. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/internal.h"

#define watch_of(at) CONTAINER_OF(at, struct watch, link)

int request_reserve(struct request *request, size_t watch_count, struct error *error) {
	request->watches = calloc(watch_count + 1, sizeof(struct watch));
	request->watch_count = request->pending = 0;
	request->any_killed = false;
	return request->watches != nullptr ? 0 : error_no_memory(error);
}

void request_watch(struct request *request, struct slot *slot, enum awaits awaits) {
	if (request != nullptr) {
		struct watch *watch = &request->watches[request->watch_count++];
		*watch =
			(struct watch){.request = request, .slot = slot, .awaits = (uint8_t)awaits};
		list_append(&slot->watches, &watch->link);
		request->pending++;
		slot_touch(slot);
	}
}

void core_forget(struct request *request) {
	for (size_t i = 0; i < request->watch_count; i++) {
		list_remove(&request->watches[i].link);
	}
	list_remove(&request->link);
	free(request->watches);
	free(request->killed);
	request->watches = nullptr;
	request->killed = nullptr;
	request->watch_count = request->pending = 0;
}

void request_answer(struct request *request, enum result result, struct instance *culprit,
                    const char *format, ...) {
	struct error message;
	va_list args;
	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	core_forget(request);
	request->answered(
		request,
		&(struct answer){result, result != RESULT_OK ? message.text : nullptr, culprit});
}

static void satisfy(struct watch *watch) {
	list_remove(&watch->link);
	watch->request->pending--;
}

static void note_kill(struct watch *watch) {
	struct request *request = watch->request;
	request->any_killed = true;
	if (request->killed == nullptr) {
		text_replace(&request->killed, slot_label(watch->slot).text);
	}
}

static void fail(struct watch *watch, enum result result, struct instance *culprit,
                 const char *why) {
	request_answer(watch->request, result, culprit, "%s %s", slot_label(watch->slot).text, why);
}

static const char *why_down(const struct slot *slot) {
	if (slot_core(slot)->record.shutting_down) {
		return "is being shut down";
	}
	return slot->failure != nullptr ? slot->failure : "was stopped before it was ready";
}

static void review(struct watch *watch) {
	const struct slot *slot = watch->slot;
	const struct slot_record *record = &slot->record;
	switch ((enum awaits)watch->awaits) {
	case AWAITS_START:
	case AWAITS_READY:
		if (slot_has(slot, FACT_UP)) {
			satisfy(watch);
		} else if (record->retired) {
			fail(watch, RESULT_NO_SERVICE, nullptr, "was removed from the config");
		} else if (watch->awaits == AWAITS_START ? !slot_wanted(slot)
		                                         : record->rest == STATE_FAILED) {
			fail(watch, RESULT_FAILED, nullptr, why_down(slot));
		}
		break;
	case AWAITS_STOP:
		if (record->stop_reason == STOP_NONE) {
			satisfy(watch);
		}
		break;
	case AWAITS_REST:
		if (!slot_alive(slot) && !slot_wanted(slot)) {
			if (record->last_exit.overdue) {
				note_kill(watch);
			}
			satisfy(watch);
		}
		break;
	case AWAITS_UPGRADE_BEGIN:
	case AWAITS_UPGRADE_END:
		if (record->stop_reason != STOP_NONE && !record->upgrade_queued) {
			fail(watch, RESULT_FAILED, nullptr,
			     "was not upgraded: it was told to stop");
		} else if (watch->awaits == AWAITS_UPGRADE_BEGIN
		                   ? !record->upgrade_queued
		                   : record->upgrade == UPGRADE_NONE) {
			fail(watch, RESULT_FAILED, nullptr,
			     "was not upgraded: an upgrade before it failed");
		}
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

void watches_pass(struct slot *slot, enum awaits from, enum awaits to) {
	list_for_each (link, &slot->watches) {
		if (watch_of(link)->awaits == from) {
			watch_of(link)->awaits = (uint8_t)to;
		}
	}
}

void watches_fail(struct slot *slot, enum awaits awaits, struct instance *culprit,
                  const char *why) {
	list_for_each_safe (link, &slot->watches) {
		if (watch_of(link)->awaits == awaits) {
			fail(watch_of(link), RESULT_FAILED, culprit, why);
		}
	}
}

void watches_note_kill(struct slot *slot) {
	list_for_each (link, &slot->watches) {
		if (watch_of(link)->request->verb == VERB_TERMINATE) {
			note_kill(watch_of(link));
		}
	}
}

static void conclude(struct core *core, struct request *request) {
	if (request->verb == VERB_SHUTDOWN && core->record.killed) {
		request_answer(request, RESULT_KILLED, nullptr,
		               "everything has stopped, but some of it only by SIGKILL");
	} else if (request->any_killed) {
		request_answer(request, RESULT_KILLED, nullptr,
		               "%s has stopped, but only by SIGKILL",
		               request->killed != nullptr ? request->killed : "it");
	} else {
		request_answer(request, RESULT_OK, nullptr, "ok");
	}
}

void requests_advance(struct core *core) {
	bool finished = core_finished(core);
	list_for_each_safe (link, &core->requests) {
		struct request *request = CONTAINER_OF(link, struct request, link);
		if (request->verb == VERB_SHUTDOWN ? finished : request->pending == 0) {
			conclude(core, request);
		} else if (finished) {
			request_answer(request, RESULT_FAILED, nullptr,
			               "the supervisor has shut down");
		}
	}
}
