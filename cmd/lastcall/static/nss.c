/*
 * Even a static glibc loads the NSS modules that /etc/nsswitch.conf names, and crashes if they are
 * from another version. The linker sends each lookup here first, to keep it to what is built in.
 */
#include <grp.h>
#include <netdb.h>
#include <nss.h>
#include <pthread.h>
#include <pwd.h>

static void configure() {
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("services", "files");
	__nss_configure_lookup("hosts", "files dns");
}

static pthread_once_t configured = PTHREAD_ONCE_INIT;

#define WRAP(type, name, parameters, arguments)                                                    \
	typeof(name) __real_##name, __wrap_##name;                                                 \
	[[gnu::used]] type __wrap_##name parameters {                                              \
		pthread_once(&configured, configure);                                              \
		return __real_##name arguments;                                                    \
	}

/* meson.build in the folder above lists the same functions. */
WRAP(struct passwd *, getpwnam, (const char *name), (name))
WRAP(struct passwd *, getpwuid, (uid_t uid), (uid))
WRAP(struct group *, getgrnam, (const char *name), (name))
WRAP(int, getgrouplist, (const char *user, gid_t group, gid_t *groups, int *count),
     (user, group, groups, count))
WRAP(int, getaddrinfo,
     (const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **found),
     (host, port, hints, found))
