#include "control/metrics.h"

#include <string.h>

#include "core/view.h"

/* One family's samples for one service. */
struct series {
	struct buf *text;
	const char *family;
	const struct service *service;
};

/* Leaves the labels open. Nothing in a service's name needs an escape.
 */
static void open_sample(const struct series *series, const char *suffix) {
	char sample[SERVICE_NAME_MAX + 128];
	char *end = stpcpy(stpcpy(sample, series->family), suffix);
	end = stpcpy(stpcpy(stpcpy(end, "{service=\""), series->service->config->name), "\"");
	buf_add(series->text, sample, (size_t)(end - sample));
}

static void close_sample(const struct series *series, int64_t value) {
	buf_add_text(series->text, "} ");
	buf_add_number(series->text, value);
	buf_add_char(series->text, '\n');
}

static void add_sample(const struct series *series, const char *suffix, const char *labels,
                       int64_t value) {
	open_sample(series, suffix);
	buf_add_text(series->text, labels);
	close_sample(series, value);
}

static void add_ready(const struct series *series) {
	add_sample(series, "", "", service_ready(series->service));
}

static void add_states(const struct series *series) {
	unsigned counts[STATE_COUNT] = {0};
	for (size_t i = 0; i < series->service->slot_count; i++) {
		const struct slot *slot = series->service->slots[i];
		counts[slot_state(slot)] += slot_visible(slot);
	}
	for (enum state state = 0; state < STATE_COUNT; state++) {
		open_sample(series, "");
		buf_add_text(series->text, ",state=\"");
		buf_add_text(series->text, state_name(state));
		buf_add_char(series->text, '"');
		close_sample(series, counts[state]);
	}
}

static void add_restarts(const struct series *series) {
	int64_t restarts = 0;
	for (size_t i = 0; i < series->service->slot_count; i++) {
		restarts += series->service->slots[i]->record.restarts;
	}
	add_sample(series, "", "", restarts);
}

static void add_stops(const struct series *series) {
	const struct service_stats *stats = &series->service->stats;
	int64_t within = 0;
	for (size_t i = 0; i < STOP_BUCKET_COUNT; i++) {
		within += stats->stops_within[i];
		open_sample(series, "_bucket");
		buf_add_text(series->text, ",le=\"");
		buf_add_seconds(series->text, stop_buckets_us[i]);
		buf_add_char(series->text, '"');
		close_sample(series, within);
	}
	add_sample(series, "_bucket", ",le=\"+Inf\"", stats->stops);
	open_sample(series, "_sum");
	buf_add_text(series->text, "} ");
	buf_add_seconds(series->text, stats->stop_total_us);
	buf_add_char(series->text, '\n');
	add_sample(series, "_count", "", stats->stops);
}

static void add_kills(const struct series *series) {
	add_sample(series, "", "", series->service->stats.deadline_kills);
}

static void add_upgrades(const struct series *series) {
	add_sample(series, "", ",result=\"ok\"", series->service->stats.upgrades);
	add_sample(series, "", ",result=\"failed\"", series->service->stats.failed_upgrades);
}

static const struct family {
	const char *name, *type, *help;
	void (*add)(const struct series *series);
} families[] = {
	{"lastcall_service_ready", "gauge", "Whether /ready/NAME answers 200.", add_ready},
	{"lastcall_instances", "gauge", "Instances in each state.", add_states},
	{"lastcall_restarts_total", "counter", "Restarts of the service's instances.",
         add_restarts},
	{"lastcall_stop_duration_seconds", "histogram", "How long stops took.", add_stops},
	{"lastcall_deadline_kills_total", "counter", "Stops that came to SIGKILL at the deadline.",
         add_kills},
	{"lastcall_upgrades_total", "counter", "Upgrades of instances, by result.", add_upgrades},
};

static void add_heading(struct buf *text, const char *name, const char *type, const char *help) {
	buf_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_render(struct buf *text, const struct core *core) {
	add_heading(text, "lastcall_build_info", "gauge", "The supervisor's version.");
	buf_add_text(text, "lastcall_build_info{version=\"" LASTCALL_VERSION "\"} 1\n");
	add_heading(text, "lastcall_ready", "gauge", "Whether /ready answers 200.");
	buf_printf(text, "lastcall_ready %d\n", core_all_ready(core));

	for (const struct family *family = families; family < families + COUNT_OF(families);
	     family++) {
		add_heading(text, family->name, family->type, family->help);
		for (size_t i = 0; i < core->config->service_count; i++) {
			family->add(&(struct series){text, family->name, core->services[i]});
		}
	}
}
