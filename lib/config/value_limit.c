/* The value of `limit`: NAME SOFT[:HARD]. */
#include "config/value.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/units.h"

static const char names[RLIM_NLIMITS][12] = {
	[RLIMIT_AS] = "as",
	[RLIMIT_CORE] = "core",
	[RLIMIT_CPU] = "cpu",
	[RLIMIT_DATA] = "data",
	[RLIMIT_FSIZE] = "fsize",
	[RLIMIT_LOCKS] = "locks",
	[RLIMIT_MEMLOCK] = "memlock",
	[RLIMIT_MSGQUEUE] = "msgqueue",
	[RLIMIT_NICE] = "nice",
	[RLIMIT_NOFILE] = "nofile",
	[RLIMIT_NPROC] = "nproc",
	[RLIMIT_RSS] = "rss",
	[RLIMIT_RTPRIO] = "rtprio",
	[RLIMIT_RTTIME] = "rttime",
	[RLIMIT_SIGPENDING] = "sigpending",
	[RLIMIT_STACK] = "stack",
};

static int find_resource(const char *name, struct error *error) {
	if (strcasecmp(name, names[RLIMIT_LOCKS]) == 0) {
		return error_set(
			error, EINVAL,
			"locks cannot be set: Linux ignores that limit, and lastcall marks "
			"a service's processes with it");
	}
	struct suggestion suggestion = {.typed = name};
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		if (strcasecmp(name, names[resource]) == 0) {
			return resource;
		}
		suggestion_offer(&suggestion, names[resource]);
	}
	if (suggestion.best != nullptr) {
		return error_set(error, EINVAL, "unknown limit \"%s\"; did you mean \"%s\"?", name,
		                 suggestion.best);
	}
	return error_set(error, EINVAL,
	                 "unknown limit \"%s\"; the names are those of prlimit(1), such as nofile",
	                 name);
}

static int parse_amount(int resource, const char *text, rlim_t *amount, struct error *error) {
	if (strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinity") == 0) {
		*amount = RLIM_INFINITY;
		return 0;
	}
	bool is_time = resource == RLIMIT_CPU || resource == RLIMIT_RTTIME;
	/* A bare number is in the kernel's own unit: seconds for cpu, microseconds for rttime. */
	if (is_time && text[strspn(text, "0123456789")] != '\0') {
		usec_t time_us = 0, unit_us = resource == RLIMIT_CPU ? USEC_PER_SEC : 1;
		int status = parse_duration(text, &time_us, error);
		*amount = (rlim_t)((time_us + unit_us - 1) / unit_us);
		return status;
	}
	uint64_t size = 0;
	int status = parse_size(text, &size, error);
	*amount = size;
	return status;
}

/* One limit for each resource, the last one written, kept in the resources' order. */
static void add_limit(struct draft *draft, struct limit limit) {
	size_t at = 0, count = draft->service.limit_count;
	while (at < count && draft->limits[at].resource < limit.resource) {
		at++;
	}
	if (at == count || draft->limits[at].resource != limit.resource) {
		memmove(draft->limits + at + 1, draft->limits + at, (count - at) * sizeof(limit));
		draft->service.limit_count++;
	}
	draft->limits[at] = limit;
}

int limit_parse(struct draft *draft, const char *text, struct error *error) {
	char name[32], soft[32], hard[32];
	int end = 0;
	int count = sscanf(text, "%31[^ \t=]%*[ \t=]%31[^ \t:]%n :%31s%n", name, soft, &end, hard,
	                   &end);
	if (count < 2 || text[end] != '\0') {
		return error_set(error, EINVAL,
		                 "write it like nofile 65536, nofile 1024:65536 or core unlimited");
	}
	struct limit limit = {.resource = find_resource(name, error)};
	if (limit.resource < 0 ||
	    parse_amount(limit.resource, soft, &limit.value.rlim_cur, error) < 0 ||
	    parse_amount(limit.resource, count == 3 ? hard : soft, &limit.value.rlim_max, error) <
	            0) {
		return -EINVAL;
	}
	if (limit.value.rlim_cur > limit.value.rlim_max) {
		return error_set(error, EINVAL, "the soft limit is above the hard one");
	}
	add_limit(draft, limit);
	return 0;
}

static void format_amount(rlim_t amount, struct buf *out) {
	if (amount == RLIM_INFINITY) {
		buf_add_text(out, "unlimited");
	} else {
		buf_add_number(out, (int64_t)amount);
	}
}

const char *limit_name(int resource) {
	return names[resource];
}

void limit_format(const struct limit *limit, struct buf *out) {
	buf_printf(out, "%s ", names[limit->resource]);
	format_amount(limit->value.rlim_cur, out);
	if (limit->value.rlim_max != limit->value.rlim_cur) {
		buf_add_char(out, ':');
		format_amount(limit->value.rlim_max, out);
	}
}
