#include "supervisor/hint.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "net/diag.h"
#include "net/holder.h"
#include "net/inet.h"
#include "net/listeners.h"
#include "supervisor/handoff.h"
#include "supervisor/logging.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

constexpr usec_t LOOK_FIRST_US = USEC_PER_SEC / 2;
constexpr usec_t LOOK_INTERVAL_LONGEST_US = 5 * USEC_PER_SEC;
/* A server that listens nowhere may just be slow to start. */
constexpr usec_t NOWHERE_AFTER_US = 3 * USEC_PER_SEC;
constexpr int ADDRESSES_SHOWN_MAX = 3;

/* The services for which hint_needs_true_port holds, as hashes of their names. */
static struct buf need_true_port;

struct survey {
	struct run *run;
	struct buf inodes, elsewhere;
	int count;
	bool on_port;
	const struct address *taken; /* the `listen` line that it has bound itself */
};

static const char *advice(const struct run *run) {
	enum way way = handoff_way(run);
	if (way_is_to_port(way)) {
		return "have it bind 127.0.0.1:$PORT";
	}
	if (run->record->relay_port != 0) {
		return "have it bind 127.0.0.1:$PORT, or accept on the socket passed as fd 3";
	}
	return way == WAY_UNKNOWN ? "remove `env = PORT=...` and have it bind 127.0.0.1:$PORT, or "
	                            "have it accept on the socket passed as fd 3"
	                          : "have it accept on the socket passed as fd 3, or remove "
	                            "`handoff = socket` and have it bind $PORT";
}

static void visit(void *data, const struct connection *listener) {
	struct survey *survey = data;
	const struct instance *instance = survey->run->instance;
	const struct address *address = &listener->local;
	if (!holder_has(&survey->inodes, listener->inode) ||
	    listeners_include(supervisor_of(instance)->listeners, instance_id_of(instance),
	                      listener->inode) ||
	    (!inet_is_ip(address) && address->un.sun_path[0] == '\0')) {
		return;
	}
	for (size_t line = 0; line < instance->config->listen_count; line++) {
		struct address wanted = inet_resolve_family(&instance->config->listen[line]);
		if (inet_overlap(&wanted, address) || address_equal(&wanted, address)) {
			survey->taken = &instance->config->listen[line];
		}
	}
	for (int ipv6 = 0; ipv6 <= 1; ipv6++) {
		struct address port = inet_loopback(ipv6, survey->run->record->relay_port);
		survey->on_port |= inet_fit(address, &port) > 0;
	}
	if (survey->count++ < ADDRESSES_SHOWN_MAX) {
		buf_printf(&survey->elsewhere, "%s%s", survey->count > 1 ? " and " : "",
		           address_format(address).text);
	}
}

static void give(struct run *run, struct hint *hint, const char *text) {
	if (hash_text(text) != hint->last) {
		hint->last = hash_text(text);
		log_about(run, "%s", text);
		core_start_hint(run->instance, text);
	}
}

/* Soon enough to be part of the message for a start that times out. */
static usec_t nowhere_after(const struct service_config *config) {
	usec_t timeout_us = config->shared->ready_timeout_us;
	return timeout_us > 0 ? usec_min(timeout_us / 2, NOWHERE_AFTER_US) : NOWHERE_AFTER_US;
}

void hint_look(struct run *run, struct hint *hint, usec_t age_us) {
	usec_t interval = usec_min(hint->looked_at_age_us / 2, LOOK_INTERVAL_LONGEST_US);
	enum check_kind ready = run->instance->config->ready.kind;
	bool known = handoff_way(run) != WAY_UNKNOWN;
	if (age_us < LOOK_FIRST_US || age_us < hint->looked_at_age_us + interval ||
	    run_main(run) == nullptr || (known && ready != CHECK_ACCEPT && ready != CHECK_HTTP)) {
		return;
	}
	hint->looked_at_age_us = age_us;
	struct survey survey = {.run = run};
	bool seen = handoff_list_sockets(run, &survey.inodes) &&
	            diag_list_listeners(visit, &survey) == 0;
	struct error text;
	if (survey.taken != nullptr) {
		error_set(&text, 0, "binds %s itself, where lastcall listens for it; %s",
		          address_format(survey.taken).text, advice(run));
		core_start_refused(run->instance, text.text);
	} else if (survey.count > 0 && !survey.on_port) {
		error_set(&text, 0, "it listens on %s, which gets no connections; %s",
		          buf_text(&survey.elsewhere), advice(run));
		give(run, hint, text.text);
	} else if (survey.count == 0 && age_us >= nowhere_after(run->instance->config) &&
	           (!known || ready == CHECK_ACCEPT)) {
		error_set(&text, 0, "it %s yet; unless it is still starting, %s",
		          seen ? "is not listening" : "takes no connections", advice(run));
		give(run, hint, text.text);
	}
	buf_finish(&survey.inodes);
	buf_finish(&survey.elsewhere);
}

bool hint_needs_true_port(const struct service_config *config) {
	return holder_has(&need_true_port, (uint32_t)hash_text(config->name));
}

void hint_exited(struct run *run, bool on_other_port) {
	const struct service_config *config = run->instance->config;
	[[gnu::cleanup(buf_finish)]] struct buf output = {};
	if (run->capture != nullptr) {
		capture_tail(run->capture, &output);
	}
	const char *text = buf_text(&output);
	if (strcasestr(text, "in use") == nullptr && strcasestr(text, "addrinuse") == nullptr) {
		return;
	}
	const struct address *address = &config->listen[0];
	struct error hint;
	error_set(&hint, 0, "if it binds %s itself, where lastcall listens for it, %s",
	          address_format(address).text, advice(run));
	core_start_hint(run->instance, hint.text);
	char port[8];
	snprintf(port, sizeof(port), "%u", inet_is_ip(address) ? inet_port(address) : 0);
	if (on_other_port && strstr(text, port) != nullptr && !hint_needs_true_port(config)) {
		uint32_t name = (uint32_t)hash_text(config->name);
		buf_add(&need_true_port, &name, sizeof(name));
		log_about(run,
		          "it may need its socket to have port %s, so the next start passes "
		          "the socket itself, with no relay",
		          port);
	}
}
