/* The values of `ignore_signals` and `capabilities`: lists of names, kept as one bit each. */
#include "config/value.h"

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

int mask_parse(const struct key *key, const char *text, uint64_t *mask, struct error *error) {
	uint64_t bits = 0;
	do {
		char word[48];
		size_t length = strcspn(text, LIST_SEPARATORS);
		snprintf(word, sizeof(word), "%.*s", (int)length, text);
		int bit = key->kind == VALUE_SIGNALS ? signal_bit(word, error)
		                                     : capability_bit(word, error);
		if (bit < 0) {
			return bit;
		}
		bits |= UINT64_C(1) << bit;
		text += length + strspn(text + length, LIST_SEPARATORS);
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
