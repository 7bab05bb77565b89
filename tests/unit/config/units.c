/* Durations, sizes, signals, addresses and suggestions. */
#include <errno.h>
#include <signal.h>

#include "base/suggest.h"
#include "base/units.h"
#include "rig.h"

static struct error error;

static usec_t duration(const char *text) {
	usec_t value;
	return parse_duration(text, &value, &error) == 0 ? value : -1;
}

static int64_t size(const char *text) {
	uint64_t value;
	return parse_size(text, &value, &error) == 0 ? (int64_t)value : -1;
}

static int signal_number(const char *text) {
	int value;
	return parse_signal(text, &value, &error) == 0 ? value : -1;
}

static void test_durations(void) {
	CHECK_NUMBER(duration("500ms"), 500000);
	CHECK_NUMBER(duration("1m30s"), 90000000);
	CHECK_NUMBER(duration("1 min 30 S"), 90000000);
	CHECK_NUMBER(duration("1.5"), 1500000);
	CHECK_NUMBER(duration(".25h"), 900000000);
	CHECK_NUMBER(duration("0"), 0);
	const char *bad[] = {
		"",   "-1", "s", "1m30", "1 2", "1e3", "1.2.3", "3651d", "99999999999999999999",
		"1,5"};
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		CHECK_NUMBER(duration(bad[i]), -1);
	}
	CHECK_HAS(error.text, "comma");
	for (int i = 0; i < 10000; i++) {
		usec_t value = (usec_t)draw(1 << 30) * draw(1U << draw(18));
		CHECK_NUMBER(duration(format_duration(value).text), value);
	}
	CHECK_TEXT(format_duration(90 * USEC_PER_SEC).text, "1m30s");
	CHECK_TEXT(format_elapsed(12400).text, "12ms");
	CHECK_TEXT(format_elapsed(999700).text, "1.0s");
	CHECK_TEXT(format_elapsed(59990000).text, "1m00s");
	CHECK_TEXT(format_elapsed(187 * USEC_PER_SEC).text, "3m07s");
	CHECK_TEXT(format_elapsed(USEC_PER_SEC * 52 * 3600).text, "2d04h");
}

static void test_sizes_and_signals(void) {
	CHECK_NUMBER(size("64K"), 65536);
	CHECK_NUMBER(size("10 mb"), 10485760);
	CHECK_NUMBER(size("1.5KiB"), 1536);
	CHECK_NUMBER(size("123"), 123);
	CHECK_NUMBER(size("1.000"), -1);
	CHECK_NUMBER(size("99999999T"), -1);
	CHECK_NUMBER(signal_number("sigterm"), SIGTERM);
	CHECK_NUMBER(signal_number("RTMIN+3"), SIGRTMIN + 3);
	CHECK_NUMBER(signal_number("0"), -1);
	CHECK_NUMBER(signal_number("SIG"), -1);
	for (int number = 1; number <= SIGRTMAX; number++) {
		CHECK_NUMBER(signal_number(format_signal(number).text), number);
	}
}

static void test_addresses(void) {
	const char *good[][2] = {
		{"127.0.0.1:80", "127.0.0.1:80"},
		{"LocalHost:80", "127.0.0.1:80"},
		{":80", ":80"},
		{"*:80", ":80"},
		{"[::]:80", "[::]:80"},
		{"[FE80::0:1%1]:80", "[fe80::1%1]:80"},
		{"./a//b", "/srv/a/b"},
		{"app.sock", "/srv/app.sock"},
		{"unix:/run/a:b", "/run/a:b"},
	};
	struct address address, again;
	for (size_t i = 0; i < COUNT_OF(good); i++) {
		CHECK_NUMBER(address_parse(good[i][0], "/srv", false, &address, &error), 0);
		CHECK_TEXT(address_format(&address).text, good[i][1]);
		CHECK_NUMBER(address_parse(good[i][1], "/", false, &again, &error), 0);
		CHECK(address_equal(&address, &again));
	}
	const char *bad[] = {"",       "8080",  "localhost", ":0",         ":65536",
	                     "::1:80", "[::1]", "1.2.3:80",  "http://a:1", "a b:1"};
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		CHECK_NUMBER(address_parse(bad[i], "/", false, &address, &error), -EINVAL);
	}
	CHECK_NUMBER(address_parse("db.invalid:1", "/", false, &address, &error), -EWOULDBLOCK);
}

static const char *nearest(const char *typed) {
	struct suggestion suggestion = {.typed = typed, .best = "", .distance = SIZE_MAX};
	const char *names[] = {"restart", "restart_delay", "status", "db", "directory"};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		suggestion_offer(&suggestion, names[i]);
	}
	return suggestion.best;
}

int main(void) {
	test_durations();
	test_sizes_and_signals();
	test_addresses();
	CHECK_TEXT(nearest("stauts"), "status");
	CHECK_TEXT(nearest("Restart-Dealy"), "restart_delay");
	CHECK_TEXT(nearest("dir"), "directory");
	CHECK_TEXT(nearest("xy"), "");
	CHECK_TEXT(nearest(""), "");
	return 0;
}
