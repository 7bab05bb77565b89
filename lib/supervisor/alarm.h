/* Runs `on_failure`. Nothing waits for an alarm but the supervisor's own exit. */
#ifndef SUPERVISOR_ALARM_H
#define SUPERVISOR_ALARM_H

#include "core/host.h"

/* Takes every event, and acts on those that tell of a failure. */
void alarm_note_event(const struct event *event);
/* For when the core has finished: whether an alarm still runs. From now on each has little time. */
bool alarms_finishing(void);

#endif
