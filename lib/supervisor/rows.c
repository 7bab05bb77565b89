#include "supervisor/rows.h"

#include "base/array.h"
#include "core/host.h"
#include "os/clock.h"
#include "supervisor/supervisor.h"

usec_t host_now(struct core *core) {
	return clock_now();
}

usec_t host_wall_time(struct core *core) {
	return clock_wall_ms() * USEC_PER_MS;
}

int rows_reserve(struct supervisor *supervisor, size_t count, struct error *error) {
	int result = table_reserve(&supervisor->saved.rows, count, error);
	size_t rows = supervisor->saved.rows.row_count;
	if (result < 0 || rows <= supervisor->slot_capacity) {
		return result;
	}
	struct slot **slots =
		array_extend(supervisor->slots, &supervisor->slot_capacity, rows, sizeof(void *));
	if (slots == nullptr) {
		return error_no_memory(error);
	}
	supervisor->slots = slots;
	return 0;
}

int host_reserve(struct core *core, size_t count, struct error *error) {
	struct supervisor *supervisor = core->host;
	return rows_reserve(supervisor, supervisor->slot_count + count, error);
}

const struct slot_record *host_slot_added(struct slot *slot) {
	struct supervisor *supervisor = slot->service->core->host;
	while (supervisor->slots[supervisor->next_row] != nullptr) {
		supervisor->next_row++;
	}
	slot->host_row = (uint32_t)supervisor->next_row;
	supervisor->slots[slot->host_row] = slot;
	supervisor->slot_count++;
	return &saved_row(&supervisor->saved, slot->host_row)->slot;
}

static struct table *rows_of(const struct slot *slot) {
	return &((struct supervisor *)slot->service->core->host)->saved.rows;
}

struct slot_record *host_edit_slot(struct slot *slot) {
	struct slot_record *record = (struct slot_record *)slot->record;
	table_edit(rows_of(slot), record, sizeof(*record));
	return record;
}

void host_slot_removed(struct slot *slot) {
	struct supervisor *supervisor = slot->service->core->host;
	*host_edit_slot(slot) = (struct slot_record){};
	table_commit(rows_of(slot));
	supervisor->slots[slot->host_row] = nullptr;
	supervisor->slot_count--;
	if (slot->host_row < supervisor->next_row) {
		supervisor->next_row = slot->host_row;
	}
}

void host_save_slot(struct slot *slot) {
	CONTAINER_OF(slot->record, struct saved_row, slot)->listens =
		slot->config->listen_count > 0;
	table_commit(rows_of(slot));
}

void host_save_core(struct core *core) {
	struct saved *saved = &((struct supervisor *)core->host)->saved;
	if (saved->head != nullptr) {
		table_write(&saved->head_table, &saved->head->core, &core->record,
		            sizeof(core->record));
	}
}

struct instance *instance_at(const struct supervisor *supervisor, uint32_t instance_id) {
	struct slot *slot = instance_id / 2 < supervisor->slot_capacity
	                            ? supervisor->slots[instance_id / 2]
	                            : nullptr;
	return slot != nullptr ? slot->instances[instance_id % 2] : nullptr;
}
