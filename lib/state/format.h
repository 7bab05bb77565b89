/*
 * The format of saved state. This folder describes all of it.
 *
 * The state folder, SOCKET.state, holds:
 *
 *   supervisor   a table of one struct saved_head                     supervisor.h
 *   slots        a table of struct saved_row                          supervisor.h, slot.h, run.h
 *   listeners    a table of struct listener_row                       listener.h
 *   output       a table of struct output_row                         output.h
 *   settings     the settings that records name, without secrets      settings.h
 *   line.ROW     the unfinished last line of that row of `output`, as it was read
 *   unread.INODE what was left in that pipe when the keeper ended
 *
 * A table is a struct table_header followed by equal rows. Numbers are in the machine's byte order,
 * and instants on its monotonic clock: state does not outlive a boot.
 *
 * To add a field, put it at the end of its record, or in place of an `unused` one, and let zero
 * mean what earlier versions did. The header says where each record of a row starts, so a table
 * with shorter records is zero-extended when it is opened, and no code is needed. Offsets and the
 * numbers of enums never change. Only a change of meaning needs a new STATE_VERSION; version1.c has
 * the one so far.
 */
#ifndef STATE_FORMAT_H
#define STATE_FORMAT_H

#include "base/util.h"

#define FIELD_AT(type, field, offset) static_assert(offsetof(struct type, field) == (offset))

constexpr uint32_t STATE_VERSION = 2;
/*
 * Saved state knows an instance by a number below this. Each slot has two, and there is room for a
 * whole config to start while another is still stopping.
 */
constexpr int INSTANCE_ID_LIMIT = 80000;

#define TABLE_MAGIC "lastcall"
constexpr int TABLE_WRITE_MAX = 480;
constexpr int ROW_RECORDS_MAX = 15;

struct table_header {
	[[gnu::nonstring]] char magic[8];
	uint32_t version, row_size;
	uint32_t row_count;
	/* Bytes that whoever opens the table next copies to that offset, to undo an edit. */
	uint32_t pending_size;
	uint64_t pending_offset;
	uint8_t pending[TABLE_WRITE_MAX];
	/* Where each record after the first starts in a row, and then zeros. Not in version 1. */
	uint16_t record_starts[ROW_RECORDS_MAX + 1];
};

FIELD_AT(table_header, version, 8);
FIELD_AT(table_header, row_size, 12);
FIELD_AT(table_header, row_count, 16);
FIELD_AT(table_header, pending_size, 20);
FIELD_AT(table_header, pending_offset, 24);
FIELD_AT(table_header, pending, 32);
FIELD_AT(table_header, record_starts, 512);
static_assert(sizeof(struct table_header) == 544);

/* A table as this version has it. */
struct table_format {
	const char *name;
	size_t row_size, row_limit;
	uint16_t record_starts[ROW_RECORDS_MAX + 1];
	/* Fills a zeroed row, where version 1's was more than a shorter one. */
	void (*from_version1)(void *row, const void *old);
	size_t version1_row_size;
};

#endif
