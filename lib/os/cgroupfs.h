/* The files of cgroup v2. A cgroup is an open folder. */
#ifndef OS_CGROUPFS_H
#define OS_CGROUPFS_H

#include "base/error.h"

/* The cgroup that we were started in, or a negative errno. */
[[nodiscard]] int cgroupfs_open_base(struct error *error);
/*
 * Lets the children of `base` use a controller. The kernel allows that only in a cgroup with no
 * processes, so those that are there move to a child of their own, with no limits.
 */
[[nodiscard]] int cgroupfs_enable(int base, const char *controller, struct error *error);
[[nodiscard]] int cgroupfs_write(int cgroup, const char *file, const char *text);
/* Of its processes and its descendants'. 0 if that is not counted. */
int64_t cgroupfs_oom_kills(int cgroup);

#endif
