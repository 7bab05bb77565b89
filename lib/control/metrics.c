#include "control/metrics.h"

#include <string.h>

#include "config/release.h"
#include "control/describe.h"
#include "control/usage.h"

/* One family's samples for one service. */
struct series {
	struct buf *text;
	const char *family;
	const struct service *service;
};

/* Leaves the labels open. Nothing in a service's name needs an escape. */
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
		restarts += series->service->slots[i]->record->restarts;
	}
	add_sample(series, "", "", restarts);
}

static void add_stops(const struct series *series) {
	const struct service_stats *stats = service_stats(series->service);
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
	add_sample(series, "", "", service_stats(series->service)->deadline_kills);
}

static void add_upgrades(const struct series *series) {
	add_sample(series, "", ",result=\"ok\"", service_stats(series->service)->upgrades);
	add_sample(series, "", ",result=\"failed\"",
	           service_stats(series->service)->failed_upgrades);
}

static void add_timestamp(const struct series *series, usec_t wall_us) {
	open_sample(series, "");
	close_sample(series, wall_us / USEC_PER_SEC);
}

/* A job that has never succeeded shows 0, so that an alert on its age fires. */
static void add_last_success(const struct series *series) {
	const struct service *service = series->service;
	usec_t last_us = 0;
	for (size_t i = 0; service->config->completes && i < service->slot_count; i++) {
		usec_t succeeded_us = service->slots[i]->record->succeeded_us;
		last_us = succeeded_us > last_us ? succeeded_us : last_us;
	}
	if (service->config->completes) {
		add_timestamp(series, last_us);
	}
}

static void add_next_run(const struct series *series) {
	const struct service *service = series->service;
	if (service->slot_count > 0 && next_run_of(service->slots[0]) != 0) {
		add_timestamp(series, next_run_of(service->slots[0]));
	}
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
	{"lastcall_last_success_timestamp_seconds", "gauge", "When a oneshot last succeeded.",
         add_last_success},
	{"lastcall_next_run_timestamp_seconds", "gauge", "When a job is next due.", add_next_run},
};

static void add_heading(struct buf *text, const char *name, const char *type, const char *help) {
	buf_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* These have a sample for each instance, and are filled together since a measurement is slow. */
enum instance_family {
	REQUESTS,
	ERRORS,
	MEMORY,
	CPU,
	INSTANCE_FAMILY_COUNT
};
static const struct family instance_families[INSTANCE_FAMILY_COUNT] = {
	[REQUESTS] = {"lastcall_requests_total", "counter",
                      "HTTP requests that an instance's relay has passed.", nullptr},
	[ERRORS] = {"lastcall_request_errors_total", "counter",
                    "Those of them that were answered 5xx.", nullptr},
	[MEMORY] = {"lastcall_memory_bytes", "gauge", "Memory of an instance's processes.",
                    nullptr},
	[CPU] = {"lastcall_cpu_seconds_total", "counter", "CPU time of an instance's processes.",
                 nullptr},
};

/* It tells apart the two instances that a slot can have. */
static const char *track_of(const struct instance *instance) {
	const struct slot *slot = instance->slot;
	const struct instance *candidate = slot_candidate(slot);
	bool paired = slot->instances[0] != nullptr && slot->instances[1] != nullptr;
	if (candidate != nullptr || !paired) {
		return instance == candidate ? "canary" : "stable";
	}
	return instance == slot->instances[slot->record->current] ? "stable" : "leaving";
}

static void add_label_value(struct buf *labels, const char *value) {
	for (size_t left = strlen(value), length; left > 0; value += length, left -= length) {
		length = utf8_length(value, left);
		if (length == 0 || (unsigned char)*value < ' ') {
			buf_add_text(labels, "\uFFFD");
			length = 1;
		} else {
			buf_add(labels, "\\", *value == '"' || *value == '\\');
			buf_add(labels, value, length);
		}
	}
}

static void add_instance_sample(struct buf *texts, enum instance_family family,
                                const struct buf *labels, uint64_t value) {
	struct buf *text = &texts[family];
	buf_add_text(text, instance_families[family].name);
	buf_add(text, labels->data, labels->length);
	(family == CPU ? buf_add_seconds : buf_add_number)(text, (int64_t)value);
	buf_add_char(text, '\n');
	text->failed |= labels->failed;
}

static void add_instance(struct buf *texts, const struct instance *instance) {
	[[gnu::cleanup(buf_finish)]] struct buf labels = {0};
	const char *release = release_name(instance->config);
	buf_printf(&labels, "{service=\"%s\",index=\"%u\",release=\"", instance->config->name,
	           instance->slot->record->index);
	add_label_value(&labels, release != nullptr ? release : "");
	buf_printf(&labels, "\",track=\"%s\"} ", track_of(instance));
	struct traffic traffic;
	if (host_traffic(instance, &traffic)) {
		add_instance_sample(texts, REQUESTS, &labels, traffic.requests);
		add_instance_sample(texts, ERRORS, &labels, traffic.errors);
	}
	struct usage usage;
	if (host_usage(instance, &usage)) {
		add_instance_sample(texts, MEMORY, &labels, usage.memory_bytes);
		add_instance_sample(texts, CPU, &labels, (uint64_t)usage.cpu_us);
	}
}

static void add_instances(struct buf *text, const struct core *core) {
	struct buf texts[INSTANCE_FAMILY_COUNT] = {0};
	for (size_t i = 0; i < core->service_count; i++) {
		const struct service *service = core->services[i];
		for (size_t at = 0; at < (size_t)service->slot_count * 2; at++) {
			const struct instance *instance = service->slots[at / 2]->instances[at % 2];
			if (instance != nullptr) {
				add_instance(texts, instance);
			}
		}
	}
	for (size_t i = 0; i < INSTANCE_FAMILY_COUNT; i++) {
		const struct family *family = &instance_families[i];
		add_heading(text, family->name, family->type, family->help);
		buf_add(text, buf_text(&texts[i]), texts[i].length);
		text->failed |= texts[i].failed;
		buf_finish(&texts[i]);
	}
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
	add_instances(text, core);
}
