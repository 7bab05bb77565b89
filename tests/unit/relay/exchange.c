/* What the relay makes of HTTP, and that it makes the same of it however the bytes are split. */
#include "relay/sniff.h"
#include "unit/relay/replay.h"

constexpr int SEEDS = 20000;

#define FOR "X-Forwarded-For: " CLIENT_ADDRESS "\r\n"
#define GET "GET / HTTP/1.1\r\nHost: a\r\n"
#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define SIZED OK "Content-Length: 2\r\n"
#define HI SIZED "\r\nhi"
#define CLOSE "Connection: close\r\n"
#define KEEP "Connection: keep-alive\r\n"
#define OWN(status, length)                                                                        \
	"HTTP/1.1 " status "\r\nContent-Type: text/plain\r\nContent-Length: " length "\r\n" CLOSE  \
	"\r\n"
#define BAD_REQUEST OWN("400 Bad Request", "12") "Bad Request\n"
#define BAD_GATEWAY OWN("502 Bad Gateway", "12") "Bad Gateway\n"

struct example {
	const char *requests, *to_backend, *responses, *to_client;
	bool draining;
};

// clang-format off
static const struct example examples[] = {
	{GET "\r\n", GET FOR "\r\n", HI, HI, false},
	{GET "\r\n", GET FOR "\r\n", SIZED KEEP "Keep-Alive: timeout=5\r\n\r\nhi",
	 SIZED CLOSE "\r\nhi", true},
	/* Only the last of the pipelined requests is asked to leave. */
	{GET "\r\n" GET "\r\n", GET FOR "\r\n" GET FOR "\r\n", HI "\f" HI,
	 HI SIZED CLOSE "\r\nhi", true},
	{GET "\r\n" GET "\r\n", GET FOR "\r\n" GET FOR "\r\n", SIZED CLOSE "\r\nhi\f" SIZED CLOSE "\r\nhi",
	 SIZED KEEP "\r\nhi" SIZED CLOSE "\r\nhi", false},
	{GET CLOSE "\r\n" GET "\r\n", GET CLOSE FOR "\r\n", HI, SIZED CLOSE "\r\nhi", false},

	{GET "x-forwarded-for: a\r\nX-FORWARDED-FOR: b \r\nC: d\r\n\r\n",
	 GET "x-forwarded-for: a\r\nX-FORWARDED-FOR: b, " CLIENT_ADDRESS " \r\nC: d\r\n\r\n", HI, HI, false},
	{GET "X-Forwarded-For:\r\n\r\n", GET FOR "\r\n", HI, HI, false},
	{"\r\nBREW /caf\xc3\xa9?a=|{ HTTP/1.1\nA: b\n\n", "BREW /caf\xc3\xa9?a=|{ HTTP/1.1\r\nA: b\r\n" FOR "\r\n",
	 "HTTP/1.1 200\nContent-Length: 0\n\n", "HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n", false},
	{GET "Proxy-Connection: close\r\n\r\n", GET FOR "\r\n", HI, HI, false},

	{POST "Content-Length: 3\r\n\r\na\nb" GET "\r\n", POST "Content-Length: 3\r\n" FOR "\r\na\nb" GET FOR "\r\n",
	 HI "\f" HI, HI HI, false},
	{POST CHUNKED "\r\n2;a=b\r\n\r\n\r\n0\r\nSum: 1\r\nContent-Length: 9\r\n\r\n",
	 POST CHUNKED FOR "\r\n2;a=b\r\n\r\n\r\n0\r\nSum: 1\r\n\r\n",
	 OK CHUNKED "\r\nA\r\n0123456789\r\n0\r\nSum: 2\r\n\r\n",
	 OK CHUNKED CLOSE "\r\nA\r\n0123456789\r\n0\r\nSum: 2\r\n\r\n", true},
	{GET "\r\n" GET "\r\n", GET FOR "\r\n", OK "\r\nto the end", OK CLOSE "\r\nto the end", false},
	{"HEAD / HTTP/1.1\r\n\r\n" GET "\r\n", "HEAD / HTTP/1.1\r\n" FOR "\r\n" GET FOR "\r\n",
	 SIZED "\r\n\f" HI, SIZED "\r\n" HI, false},
	{GET "\r\n" GET "\r\n", GET FOR "\r\n" GET FOR "\r\n",
	 "HTTP/1.1 304 Same\r\nContent-Length: 7\r\n\r\n\fHTTP/1.1 204 None\r\n\r\n",
	 "HTTP/1.1 304 Same\r\nContent-Length: 7\r\n\r\nHTTP/1.1 204 None\r\n\r\n", false},
	{GET "\r\n", GET FOR "\r\n", "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hint\r\nLink: a\r\n\r\n" HI,
	 "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hint\r\nLink: a\r\n\r\n" SIZED CLOSE "\r\nhi", true},
	{POST "Expect: 100-continue\r\nContent-Length: 5\r\n\r\n",
	 POST "Expect: 100-continue\r\nContent-Length: 5\r\n" FOR "\r\n", HI, SIZED CLOSE "\r\nhi", false},
	{"GET / HTTP/1.0\r\n\r\n", "GET / HTTP/1.0\r\n" FOR "\r\n", HI, SIZED CLOSE "\r\nhi", false},
	{"GET / HTTP/1.0\r\n" KEEP "\r\n", "GET / HTTP/1.0\r\n" KEEP FOR "\r\n",
	 SIZED KEEP "\r\nhi", SIZED KEEP "\r\nhi", false},

	/* What follows a request for a tunnel is HTTP until the backend has agreed. */
	{GET UPGRADE "\r\n\x81raw", GET UPGRADE FOR "\r\n\x81raw", "HTTP/1.1 101 Yes\r\n" UPGRADE "\r\n\x82raw",
	 "HTTP/1.1 101 Yes\r\n" UPGRADE "\r\n\x82raw", true},
	{GET UPGRADE "\r\n" GET "\r\n", GET UPGRADE FOR "\r\n" GET FOR "\r\n", HI "\f" HI, HI HI, false},
	{"CONNECT a:1 HTTP/1.1\r\n\r\n\x16raw", "CONNECT a:1 HTTP/1.1\r\n" FOR "\r\n\x16raw",
	 OK "\r\nraw", OK "\r\nraw", false},
	{"CONNECT a:1 HTTP/1.1\r\n\r\n\x16raw", "CONNECT a:1 HTTP/1.1\r\n" FOR "\r\n",
	 "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n",
	 "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n" BAD_REQUEST, false},

	{GET "\r\n", GET FOR "\r\n", "", BAD_GATEWAY, false},
	{GET "\r\n", GET FOR "\r\n", SIZED, BAD_GATEWAY, false},
	{GET "\r\n", GET FOR "\r\n", "SSH-2.0\r\n", BAD_GATEWAY, false},
	{GET "\r\n", GET FOR "\r\n", SIZED "Content-Length: 3\r\n\r\nhi", BAD_GATEWAY, false},
	{GET "\r\n", GET FOR "\r\n", SIZED " 0\r\n\r\nhi", BAD_GATEWAY, false},
	{GET "\r\n", GET FOR "\r\n", OK "Content-Length: -2\r\n\r\nhi", BAD_GATEWAY, false},
	{GET "\r\n", GET FOR "\r\n", OK "A: b\rContent-Length: 2\r\n\r\nhi", BAD_GATEWAY, false},
	{GET "\r\n", GET FOR "\r\n", "HTTP/1.1 101 Unasked\r\n" UPGRADE "\r\n", BAD_GATEWAY, false},
	{"HEAD / HTTP/1.1\r\n\r\n", "HEAD / HTTP/1.1\r\n" FOR "\r\n", "", OWN("502 Bad Gateway", "12"), false},
	{GET "\r\n" GET "\r\n", GET FOR "\r\n", SIZED "\r\nh", SIZED "\r\nh", false},
	{GET "\r\n", GET FOR "\r\n", HI HI, HI, false},

	{POST CHUNKED "\r\n1\r\naXX0\r\n\r\n", POST CHUNKED FOR "\r\n1\r\na", "", BAD_REQUEST, false},
	{POST CHUNKED "\r\n1\na\r\n", POST CHUNKED FOR "\r\n", "", BAD_REQUEST, false},
	{POST CHUNKED "\r\n1;a=\"\r\n\"\r\n", POST CHUNKED FOR "\r\n", "", BAD_REQUEST, false},
	{POST CHUNKED "\r\n0x1\r\n", POST CHUNKED FOR "\r\n", "", BAD_REQUEST, false},
	{POST CHUNKED "\r\n10000000000000001\r\n", POST CHUNKED FOR "\r\n", "", BAD_REQUEST, false},
};

/* Responses that curl and browsers take, and how each is passed on. The connection stays in step. */
static const char *const untidy[][2] = {
	{SIZED "Content-Length: 2\r\n\r\nhi", HI},
	{OK "Content-Length: 2, 2\r\n\r\nhi", HI},
	{OK "Content-Length : 2\r\n\r\nhi", HI},
	{"\r\n" HI, HI},
	{"HTTP/1.1  200\nA: b\n\tfolded\nContent-Length: 2\n\nhi", "HTTP/1.1  200\r\nA: b\r\n\tfolded\r\nContent-Length: 2\r\n\r\nhi"},
	{SIZED "A B: \x01\xff\r\nNo colon\r\n\r\nhi", SIZED "A B: \x01\xff\r\nNo colon\r\n\r\nhi"},
	{SIZED "Transfer-Encoding: identity\r\n\r\nhi", SIZED "Transfer-Encoding: identity\r\n\r\nhi"},
	{SIZED CHUNKED "\r\n1\r\na\r\n0\r\n\r\n", OK CHUNKED "\r\n1\r\na\r\n0\r\n\r\n"},
	{OK CHUNKED CHUNKED "\r\n01 \na\n0\n\n", OK CHUNKED CHUNKED "\r\n01 \r\na\r\n0\r\n\r\n"},
};

static const char *const bad_heads[] = {
	"\x16\x03\x01",
	"GET /\r\n",
	"GET /a b HTTP/1.1\r\n\r\n",
	"GET / HTTP/1.1 \r\n\r\n",
	"PRI * HTTP/2.0\r\n\r\n",
	GET "No colon\r\n\r\n",
	GET ": no name\r\n\r\n",
	GET "A: b\r\n folded\r\n\r\n",
	GET "A: b\rC: d\r\n\r\n",
	GET "A: \x01\r\n\r\n",
	POST "Content-Length : 1\r\n\r\n",
	POST "Content-Length: +1\r\n\r\n",
	POST "Content-Length: 1 1\r\n\r\n",
	POST "Content-Length:\r\n\r\n",
	POST "Content-Length: 18446744073709551617\r\n\r\n",
	POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
	POST "Content-Length: 1\r\n" CHUNKED "\r\n",
	POST CHUNKED "Content-Length: 1\r\n\r\n",
	POST "Transfer-Encoding:\r\nContent-Length: 1\r\n\r\n",
	POST "Transfer-Encoding: xchunked\r\n\r\n",
	POST "Transfer-Encoding: chunked, gzip\r\n\r\n",
	POST CHUNKED "Transfer-Encoding: identity\r\n\r\n",
	POST UPGRADE "Transfer-Encoding: gzip\r\n\r\n",
	"POST / HTTP/1.0\r\n" CHUNKED "\r\n",
};
// clang-format on

static struct span span_of(const char *text) {
	return (struct span){text, strlen(text)};
}

static void check_example(struct example example) {
	struct script script = {span_of(example.requests), span_of(example.responses),
	                        example.draining, false};
	struct outcome outcome = replay(script, SIZE_MAX, 0);
	CHECK_TEXT(buf_text(&outcome.to_backend), example.to_backend);
	CHECK_TEXT(buf_text(&outcome.to_client), example.to_client);
	outcome_finish(&outcome);
	CHECK(split_changes_nothing(script, 1, 0));
}

static void check_untidy(const char *sent, const char *passed) {
	[[gnu::cleanup(buf_finish)]] struct buf responses = {};
	[[gnu::cleanup(buf_finish)]] struct buf wanted = {};
	buf_printf(&responses, "%s\f" HI, sent);
	buf_printf(&wanted, "%s" HI, passed);
	check_example((struct example){GET "\r\n" GET "\r\n", GET FOR "\r\n" GET FOR "\r\n",
	                               responses.data, wanted.data, false});
}

static void check_untrusted(const char *request, const char *passed) {
	struct script script = {span_of(request), span_of(HI), .untrusted = true};
	struct outcome outcome = replay(script, 1, 0);
	CHECK_TEXT(buf_text(&outcome.to_backend), passed);
	outcome_finish(&outcome);
}

static void check_forwarding(void) {
	check_untrusted(GET "X-Forwarded-For: a\r\nx_forwarded_for: b\r\nX-FORWARDED-Host: "
	                    "c\r\nX.Forwarded.Ssl: on\r\n"
	                    "SCRIPT_NAME: /d\r\nX-Forwarder: e\r\n\r\n",
	                GET "X-Forwarder: e\r\n" FOR "\r\n");
	check_untrusted(GET "Forwarded: for=a\r\nX_Real_IP: b\r\nX-Forwarded-Proto: https\r\n\r\n",
	                GET FOR "X-Forwarded-Proto: http\r\nX-Real-IP: " CLIENT_ADDRESS
	                        "\r\nForwarded: for=" CLIENT_ADDRESS ";proto=http\r\n\r\n");
	check_untrusted(POST CHUNKED "\r\n0\r\nX-Real-IP: a\r\n\r\n",
	                POST CHUNKED FOR "\r\n0\r\n\r\n");
	check_untrusted(GET "Upgrade: h2c\r\n\r\n", GET FOR "\r\n");
}

static void check_observed(const char *requests, const char *responses, const char *passed,
                           int count, int errors) {
	for (size_t largest = 1; largest < 200; largest *= 3) {
		struct relay_shared counts = {};
		struct script script = {span_of(requests), span_of(responses), .draining = true};
		[[gnu::cleanup(buf_finish)]] struct buf got = observe(script, largest, 0, &counts);
		CHECK_TEXT(buf_text(&got), passed);
		CHECK_NUMBER(counts.responses, count);
		CHECK_NUMBER(counts.errors, errors);
	}
}

static void check_observer(void) {
	check_observed(GET "\r\n", SIZED KEEP "\r\nhi", SIZED CLOSE "\r\nhi", 1, 0);
	check_observed("HEAD / HTTP/1.1\r\n\r\n" GET "\r\n", SIZED "\r\n" HI,
	               SIZED "\r\n" SIZED CLOSE "\r\nhi", 2, 0);
	check_observed(GET "\r\n", "HTTP/1.1 100 Go\n\nHTTP/1.1 503 No\nContent-Length: 0\n\n",
	               "HTTP/1.1 100 Go\n\nHTTP/1.1 503 No\nContent-Length: 0\n" CLOSE "\r\n", 1,
	               1);
	check_observed(GET UPGRADE "\r\n", "HTTP/1.1 101 Yes\r\n\r\n" HI,
	               "HTTP/1.1 101 Yes\r\n\r\n" HI, 1, 0);
	check_observed("\x16\x03\x01", HI, HI, 0, 0);
	check_observed(GET "\r\n", "Hello\r\n" HI, "Hello\r\n" HI, 0, 0);
}

static void check_sniff(const char *text, enum protocol wanted) {
	enum protocol found = PROTOCOL_UNKNOWN;
	for (size_t size = 1; size <= strlen(text) && found == PROTOCOL_UNKNOWN; size++) {
		found = sniff((struct span){text, size}, size - 1);
	}
	CHECK_NUMBER(found, wanted);
	CHECK_NUMBER(sniff(span_of(text), 0), wanted);
}

static void check_sniffing(void) {
	static const char *const http[] = {GET, "\r\nBREW * HTTP/1.0\n", "GET /\r\n",
	                                   " GET\t/ http/2.0\r\n"};
	static const char *const others[] = {
		"\x16\x03",   "PRI * HTTP/2.0\r\n",    "*1\r\n", "PING\r\n", "GET key\r\n",
		"{\"a\": 1}", "OPTIONS * RTSP/1.0\r\n"};
	for (size_t i = 0; i < COUNT_OF(http); i++) {
		check_sniff(http[i], PROTOCOL_HTTP);
	}
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		check_sniff(others[i], PROTOCOL_OTHER);
	}
	check_sniff("GET / HTT", PROTOCOL_UNKNOWN);
}

static void check_head_limit(void) {
	for (int over = 0; over <= 1; over++) {
		struct buf head = {0};
		struct buf passed = {0};
		int padding = (int)REQUEST_HEAD_MAX_BYTES - (int)strlen(GET "A: \r\n\r\n") + over;
		buf_printf(&head, GET "A: %0*d\r\n\r\n", padding, 0);
		buf_printf(&passed, GET "A: %0*d\r\n" FOR "\r\n", padding, 0);
		const char *refusal = OWN("431 Request Header Fields Too Large",
		                          "32") "Request Header Fields Too Large\n";
		check_example((struct example){head.data, over ? "" : passed.data, HI,
		                               over ? refusal : HI, false});
		buf_finish(&head);
		buf_finish(&passed);
	}
}

static void damage(struct buf *buf, uint64_t *seed) {
	static const char likely[] = "\r\n :;,01aF\t\0\xff";
	if (buf->length > 0 && next_random(seed) % 3 == 0) {
		size_t at = next_random(seed) % buf->length;
		buf->data[at] = likely[next_random(seed) % (sizeof(likely) - 1)];
	}
}

static void check_random_conversation(uint64_t first_seed) {
	uint64_t seed = first_seed;
	struct buf requests = {0};
	struct buf responses = {0};
	for (uint32_t count = 1 + next_random(&seed) % 4; count > 0; count--) {
		const struct example *example = &examples[next_random(&seed) % COUNT_OF(examples)];
		buf_add_text(&requests, example->requests);
		buf_printf(&responses, "%s\f", example->responses);
	}
	damage(&requests, &seed);
	damage(&responses, &seed);
	struct script script = {{requests.data, requests.length},
	                        {responses.data, responses.length},
	                        next_random(&seed) % 2,
	                        next_random(&seed) % 2};
	if (!split_changes_nothing(script, 1 + first_seed % 40, seed)) {
		fprintf(stderr, "seed %llu: splitting changed the output\n",
		        (unsigned long long)first_seed);
		exit(1);
	}
	buf_finish(&requests);
	buf_finish(&responses);
}

int main(void) {
	for (size_t i = 0; i < COUNT_OF(examples); i++) {
		check_example(examples[i]);
	}
	for (size_t i = 0; i < COUNT_OF(bad_heads); i++) {
		check_example((struct example){bad_heads[i], "", HI, BAD_REQUEST, false});
	}
	for (size_t i = 0; i < COUNT_OF(untidy); i++) {
		check_untidy(untidy[i][0], untidy[i][1]);
	}
	check_forwarding();
	check_observer();
	check_sniffing();
	check_head_limit();
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		check_random_conversation(seed);
	}
	return 0;
}
