/* The values of `ready` and `health`. */
#include "config/value.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/units.h"
#include "config/textfile.h"
#include "config/words.h"

#define SCHEME "http://"
#define PROBES "tcp ADDRESS, http URL, http /PATH or exec COMMAND"

static const char kinds[][8] = {
	[CHECK_NONE] = "none",     [CHECK_STARTED] = "started", [CHECK_ACCEPT] = "accept",
	[CHECK_NOTIFY] = "notify", [CHECK_FD] = "fd",           [CHECK_DELAY] = "delay",
	[CHECK_TCP] = "tcp",       [CHECK_HTTP] = "http",       [CHECK_EXEC] = "exec",
};

static bool has_scheme(const char *text) {
	return strncasecmp(text, SCHEME, strlen(SCHEME)) == 0;
}

enum check_kind check_kind_of(const char *text) {
	for (size_t kind = CHECK_STARTED; kind < COUNT_OF(kinds); kind++) {
		size_t length = strlen(kinds[kind]);
		if (strncasecmp(text, kinds[kind], length) == 0 &&
		    (text[length] == '\0' || blanks_length(text + length) > 0)) {
			return (enum check_kind)kind;
		}
	}
	return has_scheme(text) ? CHECK_HTTP : CHECK_NONE;
}

static int refuse_kind(const char *text, enum check_kind first, struct error *error) {
	char word[32] = "";
	size_t length = strcspn(text, " \t");
	memcpy(word, text, length < sizeof(word) ? length : sizeof(word) - 1);
	struct suggestion suggestion = {.typed = word};
	for (size_t kind = first; kind < COUNT_OF(kinds); kind++) {
		suggestion_offer(&suggestion, kinds[kind]);
	}
	const char *forms =
		first == CHECK_TCP ? PROBES : "started, accept, notify, fd N, delay TIME, " PROBES;
	if (suggestion.best != nullptr) {
		return error_set(error, EINVAL, "unknown check \"%s\"; did you mean \"%s\"?", word,
		                 suggestion.best);
	}
	return error_set(error, EINVAL, "\"%s\" cannot be used here; write %s", word, forms);
}

static int vet_url(const char *url, struct error *error) {
	if (strncasecmp(url, "https:", 6) == 0) {
		return error_set(error, EINVAL,
		                 "probes speak no TLS; use http://, tcp, or exec with curl");
	}
	bool has_host = has_scheme(url) && strcspn(url + strlen(SCHEME), "/:") > 0;
	if ((url[0] != '/' && !has_host) || strpbrk(url, " \t\r\n") != nullptr) {
		return error_set(
			error, EINVAL,
			"\"%.80s\" is neither a URL that starts with " SCHEME " nor a /PATH", url);
	}
	return 0;
}

/* A target with no variables can be judged now. It is kept bare, with a socket's path absolute. */
static int vet_target(struct draft *draft, struct check *check, struct error *error) {
	if (strchr(check->target, '$') != nullptr) {
		return 0;
	}
	[[gnu::cleanup(buf_finish)]] struct buf target = {0};
	int status = words_expand_text(check->target, nullptr, &target, error);
	if (status < 0) {
		return status;
	}
	struct address address = {0};
	status = check->kind == CHECK_HTTP
	                 ? vet_url(buf_text(&target), error)
	                 : address_parse(buf_text(&target), draft->folder, false, &address, error);
	if (status < 0 && status != -EWOULDBLOCK) {
		return status;
	}
	if (address.any.sa_family == AF_UNIX) {
		buf_clear(&target);
		words_quote(&target, address.un.sun_path);
	}
	check->target = draft_keep(draft, &target);
	return check->target != nullptr ? 0 : error_no_memory(error);
}

static int parse_argument(struct draft *draft, const char *argument, struct check *check,
                          struct error *error) {
	if (check->kind == CHECK_DELAY) {
		return parse_duration(argument, &check->delay_us, error);
	}
	if (check->kind == CHECK_FD) {
		int64_t fd = 0;
		int status = parse_number(argument, 3, READY_FD_MAX, &fd, error);
		check->fd = (int)fd;
		return status;
	}
	check->target = argument;
	return check->kind == CHECK_EXEC ? 0 : vet_target(draft, check, error);
}

int check_parse(struct draft *draft, const struct key *key, const char *text, struct check *check,
                struct error *error) {
	enum check_kind first = key_id(key) == KEY_HEALTH ? CHECK_TCP : CHECK_STARTED;
	struct check parsed = {.kind = check_kind_of(text)};
	if (parsed.kind < first) {
		return refuse_kind(text, first, error);
	}
	const char *argument = has_scheme(text) ? text : text + strlen(kinds[parsed.kind]);
	argument += blanks_length(argument);
	bool takes_argument = parsed.kind >= CHECK_FD;
	if (takes_argument != (*argument != '\0')) {
		return error_set(
			error, EINVAL,
			takes_argument
				? "something must follow \"%s\"; write fd N, delay TIME, " PROBES
				: "nothing may follow \"%s\"",
			kinds[parsed.kind]);
	}
	int status = takes_argument ? parse_argument(draft, argument, &parsed, error) : 0;
	if (status == 0) {
		*check = parsed;
	}
	return status;
}

const char *check_kind_name(enum check_kind kind) {
	return kinds[kind];
}

void check_format(const struct check *check, struct buf *out) {
	buf_add_text(out, kinds[check->kind]);
	if (check->kind == CHECK_FD) {
		buf_printf(out, " %d", check->fd);
	} else if (check->kind == CHECK_DELAY) {
		buf_printf(out, " %s", format_duration(check->delay_us).text);
	} else if (check->target != nullptr) {
		buf_printf(out, " %s", check->target);
	}
}
