/* Each allocation fails in turn. A load then says so, or gives the very same config. */
#include "rig.h"

static long countdown;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define FAILING(name, parameters, arguments)                                                       \
	void *__real_##name parameters;                                                            \
	void *__wrap_##name parameters;                                                            \
	void *__wrap_##name parameters {                                                           \
		return --countdown == 0 ? nullptr : __real_##name arguments;                       \
	}
FAILING(malloc, (size_t size), (size))
FAILING(calloc, (size_t count, size_t size), (count, size))
FAILING(realloc, (void *old, size_t size), (old, size))
FAILING(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
FAILING(strdup, (const char *text), (text))
FAILING(strndup, (const char *text, size_t size), (text, size))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

static struct config *load_file(struct faults *faults) {
	return config_load("test.ini", CONFIG_NO_LOOKUP, faults);
}

static struct config *wrap(struct faults *faults) {
	char *options[] = {"--socket=s", "--env=A=1", "--log=${NO:-a}", "--http=:1"};
	return config_wrap(options, COUNT_OF(options), (char *[]){"app", nullptr}, faults);
}

static void check_same(const struct config *config, const struct config *wanted) {
	CHECK_NUMBER(config->service_count, wanted->service_count);
	CHECK_TEXT(config->socket, wanted->socket);
	CHECK(config->http != nullptr && (config->path == nullptr) == (wanted->path == nullptr));
	for (size_t i = 0; i < config->service_count; i++) {
		CHECK(config->services[i]->fingerprint == wanted->services[i]->fingerprint);
		CHECK_NUMBER(config->start_order[i], wanted->start_order[i]);
	}
}

static void fail_each(struct config *(*make)(struct faults *)) {
	struct faults none = {0};
	struct config *wanted = make(&none);
	CHECK_TEXT(buf_text(&none.text), "");
	for (long turn = 1, left = 0; left <= 0; turn++) {
		struct faults faults = {0};
		countdown = turn;
		struct config *config = make(&faults);
		left = countdown;
		countdown = 0;
		if (config != nullptr) {
			check_same(config, wanted);
		} else {
			CHECK_HAS(buf_text(&faults.text), "memory");
		}
		config_destroy(config);
		buf_finish(&faults.text);
	}
	config_destroy(wanted);
}

int main(void) {
	rig_start();
	write_file("a.env", "A=2\nB=\"${A}s\"");
	write_file("more.conf", "[service db]\ncommand = db\nready = tcp ./db.sock");
	write_file("test.ini", "[supervisor]\nsocket = s\nhttp = :1\ninclude = "
	                       "*.conf\n[defaults]\nenv_file = a.env\n"
	                       "[service web]\ncommand = web $C\nenv = C = $B\ngrace = "
	                       "${C:-5}\nneeds = db\nlisten = :2\nlog = a");
	fail_each(load_file);
	fail_each(wrap);
	return 0;
}
