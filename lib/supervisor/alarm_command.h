/* An alarm's process: its words, and the variables that tell it of the failure. */
#ifndef SUPERVISOR_ALARM_COMMAND_H
#define SUPERVISOR_ALARM_COMMAND_H

#include "core/host.h"
#include "supervisor/helper.h"

struct alarm_facts {
	enum failure failure;
	struct exit_status exit;
	unsigned instance;
	unsigned count; /* of the failures that the alarm stands for */
	struct buf message, output;
};

/* As helper_start, for the `on_failure` that the slot's service has. */
void alarm_command_start(struct helper *helper, const struct slot *slot,
                         const struct alarm_facts *facts, usec_t limit_us);

#endif
