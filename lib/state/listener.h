/* The table `listeners`: a row for each listening socket. */
#ifndef STATE_LISTENER_H
#define STATE_LISTENER_H

#include "config/address.h"
#include "state/handles.h"

constexpr uint32_t INSTANCE_ID_NONE = UINT32_MAX;
constexpr int POSITION_NONE = UINT16_MAX;

enum listener_kind : uint8_t {
	LISTENER_UNUSED = 0,
	LISTENER_TCP = 1,       /* a member of its address's SO_REUSEPORT group */
	LISTENER_PATH = 2,      /* a Unix socket; several listeners may be copies of one */
	LISTENER_INHERITED = 3, /* what systemd passed; it belongs to no instance */
	LISTENER_BORROWED = 4,  /* an instance's copy of an inherited one */
	LISTENER_PRIVATE = 5,   /* passed to a server in place of a public one: see net/private.h */
	LISTENER_KIND_COUNT,
};

enum fence : uint8_t {
	FENCE_NONE = 0,
	FENCE_BEGUN = 1,
	FENCE_DONE = 2,
};

struct listener_row {
	struct stored_fd stored; /* zeroed once it has been lost with the keeper */
	/* Unix: of the name that its connections show. Private: its relay's user and group. */
	uint64_t name_hash;
	/* Unix: of its file, once that is ready. Private: the public one's `socket_id`. */
	uint64_t file_inode;
	uint32_t socket_id; /* the socket's inode; copies have the same */
	uint32_t instance_id;
	uint16_t position; /* its index in the kernel's group */
	uint8_t kind, listen_state, fence;
	uint8_t tag;  /* see net/tag.h */
	uint8_t line; /* which `listen` line, or which inherited socket */
	uint8_t unused;
	struct address address;
};

FIELD_AT(listener_row, name_hash, 8);
FIELD_AT(listener_row, file_inode, 16);
FIELD_AT(listener_row, socket_id, 24);
FIELD_AT(listener_row, instance_id, 28);
FIELD_AT(listener_row, position, 32);
FIELD_AT(listener_row, kind, 34);
FIELD_AT(listener_row, listen_state, 35);
FIELD_AT(listener_row, fence, 36);
FIELD_AT(listener_row, tag, 37);
FIELD_AT(listener_row, line, 38);
FIELD_AT(listener_row, address.length, 40);
FIELD_AT(listener_row, address.any_family, 44);
FIELD_AT(listener_row, address.any, 48);
static_assert(sizeof(struct address) == 120);

#endif
