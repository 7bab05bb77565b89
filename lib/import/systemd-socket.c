/* The socket unit beside a service unit: its addresses, and the owner, mode and folder of its
 * paths. */
#include <string.h>

#include "base/units.h"
#include "config/address.h"
#include "import/quote.h"
#include "import/systemd-unit.h"

#define DIGITS "0123456789"

static const char *value_or(const struct item *item, const char *usual) {
	return item != nullptr && item->value[0] != '\0' ? item->value : usual;
}

/* In lastcall's spelling, where [::] is IPv6 alone and a zone goes inside the brackets. */
static const char *translate_address(struct job *job, const char *text, bool ipv6_only) {
	const char *port =
		after_prefix(text, "[::]:") != nullptr ? after_prefix(text, "[::]:") : text;
	if (port[strspn(port, DIGITS)] == '\0') {
		return job_printf(job, "%s:%s", ipv6_only ? "[::]" : "", port);
	}
	const char *bracket = strchr(text, ']'),
		   *zone = bracket != nullptr ? strchr(bracket, '%') : nullptr;
	if (text[0] == '[' && zone != nullptr) {
		return job_printf(job, "%.*s%s%.*s", (int)(bracket - text), text, zone,
		                  (int)(zone - bracket), bracket);
	}
	return text;
}

/* Abstract and vsock addresses are not. A zone may name an interface of another machine. */
static bool is_usable(const char *text) {
	struct error why;
	return text[0] != '@' && (has_variable(text) || strchr(text, '%') != nullptr ||
	                          address_parse(text, "/", false, &(struct address){}, &why) == 0);
}

static void make_folders(struct unit *unit, struct section *socket, const struct strv *folders) {
	struct job *job = unit->job;
	const char *mode = value_or(section_take(socket, "DirectoryMode"), "0755");
	struct block *block =
		folders->count > 0 ? unit_add_oneshot(unit, socket->header, "socket-dir") : nullptr;
	if (block != nullptr) {
		block_set(block, nullptr, "command",
		          job_printf(job, "mkdir -p -m %s %s", quote_value(job, mode),
		                     quote_command(job, folders)));
		block_set(block, nullptr, "directory", "/");
		block_set(block, nullptr, "umask", "022");
		unit_need(unit, block);
	}
}

/* A socket is root's unless the unit says otherwise. Here it belongs to the service's user. */
static void import_permissions(struct unit *unit, struct section *socket) {
	struct job *job = unit->job;
	struct item *mode = section_take(socket, "SocketMode"),
		    *user = section_take(socket, "SocketUser"),
		    *group = section_take(socket, "SocketGroup");
	const char *bits = value_or(mode, "0666");
	block_set(unit->block, mode, "listen_mode", quote_value(job, bits));
	if (has_suffix(bits, "666") || has_suffix(bits, "777")) {
		return;
	}
	block_set(unit->block, group, "listen_group",
	          quote_value(job, unit_expand(unit, group != nullptr ? group : mode,
	                                       value_or(group, value_or(user, "root")))));
	if (strcmp(value_or(user, "root"), value_or(unit->user, "root")) != 0) {
		block_note(unit->block, user != nullptr ? user : mode,
		           "the socket now belongs to the service's user; give access by "
		           "`listen_group`");
	}
}

void unit_import_socket(struct unit *unit) {
	struct job *job = unit->job;
	struct section *socket = unit_section(unit, "[Socket]");
	struct item *accept = section_take(socket, "Accept");
	if (socket == nullptr || unit->scheduled ||
	    is_one_of(value_or(accept, "no"), "yes true on 1")) {
		if (accept != nullptr) {
			accept->used = false;
		}
		return;
	}
	bool ipv6_only =
		strcmp(value_or(section_take(socket, "BindIPv6Only"), ""), "ipv6-only") == 0;
	bool has_path = false;
	[[gnu::cleanup(strv_finish)]] struct strv folders = {};
	for (struct item *item = nullptr;
	     (item = section_next(socket, "ListenStream", item)) != nullptr;) {
		const char *address =
			translate_address(job, unit_expand(unit, item, item->value), ipv6_only);
		if (!is_usable(address)) {
			block_note(unit->block, item,
			           "left out: lastcall listens on TCP ports and paths only");
			continue;
		}
		block_set(unit->block, item, "listen", quote_value(job, address));
		unit->has_socket = true;
		has_path |= address[0] == '/';
		const char *folder =
			address[0] == '/'
				? job_copy(job, address, (size_t)(strrchr(address, '/') - address))
				: "";
		if (folder[0] != '\0' && !is_one_of(folder, "/run /var/run /tmp")) {
			job_add_word(job, &folders, folder);
		}
	}
	if (!unit->has_socket) {
		return;
	}
	block_note(unit->block, socket->header,
	           "the service now starts with lastcall, not at the first connection, and "
	           "$LISTEN_FDNAMES differs");
	block_set(unit->block, nullptr, "handoff", "socket");
	if (unit_take_bool(unit, "NonBlocking")) {
		block_set(unit->block, unit_take(unit, "NonBlocking"), "listen_nonblock", "yes");
	}
	if (has_path) {
		import_permissions(unit, socket);
		make_folders(unit, socket, &folders);
	}
}
