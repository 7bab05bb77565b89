/* The memory and CPU time of a set of processes. */
#ifndef OS_USAGE_H
#define OS_USAGE_H

#include "base/buf.h"

struct usage {
	/* Anonymous, shared and swapped. Pages of files, which the kernel can drop, are left out.
	 */
	uint64_t memory_bytes;
	usec_t cpu_us; /* also of the children that they have reaped */
	unsigned processes;
};

/*
 * Pages that they share count once, if the sum is otherwise above `exact_above_bytes`. Finding
 * those pages takes time in proportion to the memory; the rest takes a few microseconds a process.
 */
void usage_measure(const struct buf *pids, uint64_t exact_above_bytes, struct usage *usage);

#endif
