/* The values of `ignore_signals`, `capabilities` and `success_codes`: lists, kept as one bit each.
 */
#include "config/value.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"

/* Indexed by the kernel's numbers, which are the same on every architecture. */
static const char capabilities[][20] = {
	"CHOWN",
	"DAC_OVERRIDE",
	"DAC_READ_SEARCH",
	"FOWNER",
	"FSETID",
	"KILL",
	"SETGID",
	"SETUID",
	"SETPCAP",
	"LINUX_IMMUTABLE",
	"NET_BIND_SERVICE",
	"NET_BROADCAST",
	"NET_ADMIN",
	"NET_RAW",
	"IPC_LOCK",
	"IPC_OWNER",
	"SYS_MODULE",
	"SYS_RAWIO",
	"SYS_CHROOT",
	"SYS_PTRACE",
	"SYS_PACCT",
	"SYS_ADMIN",
	"SYS_BOOT",
	"SYS_NICE",
	"SYS_RESOURCE",
	"SYS_TIME",
	"SYS_TTY_CONFIG",
	"MKNOD",
	"LEASE",
	"AUDIT_WRITE",
	"AUDIT_CONTROL",
	"SETFCAP",
	"MAC_OVERRIDE",
	"MAC_ADMIN",
	"SYSLOG",
	"WAKE_ALARM",
	"BLOCK_SUSPEND",
	"AUDIT_READ",
	"PERFMON",
	"BPF",
	"CHECKPOINT_RESTORE",
};

static int capability_bit(const char *word, struct error *error) {
	const char *name = strncasecmp(word, "CAP_", 4) == 0 ? word + 4 : word;
	struct suggestion suggestion = {.typed = name};
	for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
		if (strcasecmp(name, capabilities[i]) == 0) {
			return (int)i;
		}
		suggestion_offer(&suggestion, capabilities[i]);
	}
	if (suggestion.best != nullptr) {
		return error_set(error, EINVAL, "unknown capability \"%s\"; did you mean \"%s\"?",
		                 word, suggestion.best);
	}
	return error_set(error, EINVAL,
	                 "unknown capability \"%s\"; capabilities(7) lists the names", word);
}

static int signal_bit(const char *word, struct error *error) {
	int signal = 0;
	if (parse_signal(word, &signal, error) < 0) {
		return -EINVAL;
	}
	if (signal == SIGKILL || signal == SIGSTOP || signal > 64) {
		return error_set(error, EINVAL, "%s cannot be ignored", word);
	}
	return signal - 1;
}

static struct short_text next_word(const char **text) {
	struct short_text word;
	size_t length = strcspn(*text, LIST_SEPARATORS);
	snprintf(word.text, sizeof(word.text), "%.*s", (int)length, *text);
	*text += length + strspn(*text + length, LIST_SEPARATORS);
	return word;
}

int mask_parse(const struct key *key, const char *text, uint64_t *mask, struct error *error) {
	uint64_t bits = 0;
	do {
		struct short_text word = next_word(&text);
		int bit = (key->kind == VALUE_SIGNALS ? signal_bit : capability_bit)(word.text,
		                                                                     error);
		if (bit < 0) {
			return bit;
		}
		bits |= UINT64_C(1) << bit;
	} while (*text != '\0');
	*mask = bits;
	return 0;
}

void mask_format(const struct key *key, uint64_t mask, struct buf *out) {
	for (int bit = 0; mask != 0; bit++, mask >>= 1) {
		if (mask & 1) {
			buf_printf(out, "%s%s",
			           key->kind == VALUE_SIGNALS ? format_signal(bit + 1).text
			                                      : capabilities[bit],
			           mask > 1 ? " " : "");
		}
	}
}

int codes_parse(const char *text, uint64_t codes[SUCCESS_WORDS], struct error *error) {
	bool any = strcasecmp(text, "any") == 0;
	memset(codes, any ? 0xff : 0, SUCCESS_WORDS * sizeof(*codes));
	for (const char *rest = text; !any && *rest != '\0';) {
		struct short_text word = next_word(&rest);
		int64_t bit = 0;
		int signal = 0;
		if (isalpha((unsigned char)word.text[0]) &&
		    parse_signal(word.text, &signal, error) == 0) {
			bit = (128 + signal) % 256;
		} else if (parse_number(word.text, 0, UINT8_MAX, &bit, error) < 0) {
			return error_set(error, EINVAL,
			                 "\"%.80s\" is not a list of exit codes from 0 to 255 and "
			                 "signals such as TERM",
			                 text);
		}
		codes[bit / 64] |= UINT64_C(1) << bit % 64;
	}
	return 0;
}

void codes_format(const uint64_t codes[SUCCESS_WORDS], struct buf *out) {
	if ((codes[0] & codes[1] & codes[2] & codes[3]) == UINT64_MAX) {
		buf_add_text(out, "any");
		return;
	}
	const char *separator = "";
	for (unsigned code = 0; code <= UINT8_MAX; code++) {
		if (codes[code / 64] >> code % 64 & 1) {
			buf_printf(out, "%s%u", separator, code);
			separator = " ";
		}
	}
}
