#include "control/select.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "core/view.h"

static int refuse_service(const struct core *core, const char *name, struct error *error) {
	struct suggestion suggestion = {.typed = name};
	for (size_t i = 0; i < core->config->service_count; i++) {
		suggestion_offer(&suggestion, core->services[i]->config->name);
	}
	if (suggestion.best != nullptr) {
		return error_set(error, ENOENT, "no such service '%s'; did you mean '%s'?", name,
		                 suggestion.best);
	}
	if (strcmp(name, "all") == 0) {
		return error_set(error, ENOENT, "no such service 'all'; did you mean --all?");
	}
	return error_set(error, ENOENT, "no such service '%s'; `lastcall status` lists them", name);
}

/* Only as labels write it: digits, with no leading zero. -1 if there is no such instance. */
static int find_instance(const struct service *service, const char *digits) {
	size_t length = strspn(digits, "0123456789");
	if (length == 0 || digits[length] != '\0' || (digits[0] == '0' && length > 1)) {
		return -1;
	}
	unsigned long index = strtoul(digits, nullptr, 10);
	return index < service->slot_count && slot_visible(service->slots[index]) ? (int)index : -1;
}

int target_find(const struct core *core, const char *name, struct target *target,
                struct error *error) {
	size_t length = strcspn(name, ":");
	char service[SERVICE_NAME_MAX + 1];
	if (length >= sizeof(service)) {
		return error_set(error, ENOENT, "no such service: the name is too long");
	}
	*(char *)mempcpy(service, name, length) = '\0';
	*target = (struct target){core_find(core, service), -1};
	if (target->service == nullptr) {
		return refuse_service(core, service, error);
	}
	if (name[length] == '\0') {
		return 0;
	}
	target->instance = find_instance(target->service, name + length + 1);
	if (target->instance < 0) {
		return error_set(error, ENOENT, "no such instance '%s'; the last is %s:%u", name,
		                 service, target->service->config->instances - 1);
	}
	return 0;
}

/* By service, a whole service before its instances, and then in the order given. */
static int compare_targets(const void *left, const void *right) {
	const struct target *a = *(struct target *const *)left;
	const struct target *b = *(struct target *const *)right;
	if (a->service != b->service) {
		return (uintptr_t)a->service < (uintptr_t)b->service ? -1 : 1;
	}
	return a->instance != b->instance ? a->instance - b->instance : (a > b) - (a < b);
}

static int drop_repeats(struct selection *selection, struct error *error) {
	struct target **sorted = calloc(selection->count, sizeof(struct target *));
	if (sorted == nullptr) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < selection->count; i++) {
		sorted[i] = &selection->targets[i];
	}
	qsort(sorted, selection->count, sizeof(struct target *), compare_targets);
	for (size_t i = 1, kept = 0; i < selection->count; i++) {
		if (sorted[i]->service == sorted[kept]->service &&
		    (sorted[kept]->instance < 0 || sorted[i]->instance == sorted[kept]->instance)) {
			sorted[i]->service = nullptr;
		} else {
			kept = i;
		}
	}
	free(sorted);

	size_t count = 0;
	for (size_t i = 0; i < selection->count; i++) {
		if (selection->targets[i].service != nullptr) {
			selection->targets[count++] = selection->targets[i];
		}
	}
	selection->count = count;
	return 0;
}

int selection_init(struct selection *selection, const struct core *core, char *const *names,
                   size_t name_count, struct error *error) {
	size_t count = name_count > 0 ? name_count : core->service_count;
	*selection = (struct selection){.targets = calloc(count + 1, sizeof(struct target))};
	if (selection->targets == nullptr) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < count; i++) {
		struct target *target = &selection->targets[selection->count];
		if (name_count == 0) {
			struct service *service = core->services[i];
			*target = (struct target){service, -1};
			selection->count += !service->removed || service->tally[FACT_ALIVE] > 0;
		} else if (target_find(core, names[i], target, error) == 0) {
			selection->count++;
		} else {
			return -ENOENT;
		}
	}
	return name_count > 1 ? drop_repeats(selection, error) : 0;
}

void selection_finish(struct selection *selection) {
	free(selection->targets);
	*selection = (struct selection){0};
}
