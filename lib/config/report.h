/* The body of `lastcall check`. */
#ifndef CONFIG_REPORT_H
#define CONFIG_REPORT_H

#include "base/buf.h"

/* Faults and warnings go to `err`; the summary or the JSON goes to `out`, if there is no fault. */
enum result config_report(const char *path, bool json, bool show_env, struct buf *out,
                          struct buf *err);

#endif
