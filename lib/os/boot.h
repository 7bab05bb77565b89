/* What a machine needs from its init, first and last. Faults are reported on the console. */
#ifndef OS_BOOT_H
#define OS_BOOT_H

/* Mounts those of the kernel's file systems that are missing, and brings up loopback. */
void boot_prepare();
/* Syncs, and leaves every disk clean. */
void boot_remount_read_only();

#endif
