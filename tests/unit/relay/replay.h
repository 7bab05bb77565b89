/* Plays both peers of one connection to the relay's HTTP logic, in pieces of random sizes. */
#ifndef TESTS_RELAY_REPLAY_H
#define TESTS_RELAY_REPLAY_H

#include "relay/exchange.h"
#include "relay/observer.h"
#include "unit/check.h"

#define CLIENT_ADDRESS "127.0.0.9"

struct script {
	struct span requests;
	struct span responses; /* a form feed follows the answer to each request */
	bool draining, untrusted;
};

struct outcome {
	struct buf to_backend, to_client;
};

static inline uint32_t next_random(uint64_t *seed) {
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*seed >> 33);
}

static inline struct span next_piece(struct span left, size_t largest, uint64_t *seed) {
	size_t size = largest == SIZE_MAX ? largest : 1 + next_random(seed) % largest;
	return (struct span){left.bytes, size < left.size ? size : left.size};
}

static inline struct span next_answer(struct span *responses) {
	CHECK(responses->bytes != nullptr);
	const char *end = memchr(responses->bytes, '\f', responses->size);
	struct span answer = {responses->bytes,
	                      end != nullptr ? (size_t)(end - responses->bytes) : responses->size};
	span_skip(responses, answer.size + (end != nullptr));
	return answer;
}

static inline void send_requests(struct exchange *exchange, struct span *left, size_t largest,
                                 uint64_t *seed, struct outcome *outcome) {
	while (left->size > 0 && (!exchange_asked(exchange) || exchange->tunnel)) {
		struct span piece = next_piece(*left, largest, seed);
		exchange_from_client(exchange, &piece, &outcome->to_backend, &outcome->to_client);
		span_skip(left, (size_t)(piece.bytes - left->bytes));
	}
}

/* With SIZE_MAX as `largest`, nothing is split. */
static inline struct outcome replay(struct script script, size_t largest, uint64_t seed) {
	struct outcome outcome = {0};
	struct sender sender = {CLIENT_ADDRESS, !script.untrusted};
	for (bool more = true; more;) {
		struct exchange exchange;
		exchange_init(&exchange, &sender);
		send_requests(&exchange, &script.requests, largest, &seed, &outcome);
		exchange.draining = script.draining;
		exchange.pipelined = script.requests.size > 0;
		for (struct span answer = next_answer(&script.responses); answer.size > 0;) {
			struct span piece = next_piece(answer, largest, &seed);
			exchange_from_backend(&exchange, piece, &outcome.to_client);
			span_skip(&answer, piece.size);
		}
		if (exchange.tunnel) {
			send_requests(&exchange, &script.requests, largest, &seed, &outcome);
		} else if (!exchange_answered(&exchange)) {
			exchange_backend_ended(&exchange, &outcome.to_client);
		}
		more = !exchange.last && script.requests.size > 0;
		exchange_finish(&exchange);
	}
	return outcome;
}

static inline void outcome_finish(struct outcome *outcome) {
	buf_finish(&outcome->to_backend);
	buf_finish(&outcome->to_client);
}

static inline bool same_bytes(const struct buf *a, const struct buf *b) {
	return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

/* What a client gets through an observer. Every byte of the requests must pass. */
static inline struct buf observe(struct script script, size_t largest, uint64_t seed,
                                 struct relay_shared *counts) {
	struct buf to_client = {};
	struct observer observer;
	observer_init(&observer, counts);
	while (script.requests.size > 0) {
		struct span piece = next_piece(script.requests, largest, &seed);
		CHECK(observer_from_client(&observer, piece) == piece.size);
		span_skip(&script.requests, piece.size);
	}
	while (script.responses.size > 0) {
		struct span piece = next_piece(script.responses, largest, &seed);
		observer_from_backend(&observer, piece, script.draining, &to_client);
		span_skip(&script.responses, piece.size);
	}
	observer_backend_ended(&observer, &to_client);
	observer_finish(&observer);
	return to_client;
}

static inline bool observer_changes_nothing(struct script script, size_t largest, uint64_t seed) {
	CHECK(script.responses.bytes != nullptr);
	script.draining = false;
	[[gnu::cleanup(buf_finish)]] struct buf got =
		observe(script, largest, seed, &(struct relay_shared){});
	return got.length == script.responses.size &&
	       memcmp(buf_text(&got), script.responses.bytes, got.length) == 0;
}

static inline bool split_changes_nothing(struct script script, size_t largest, uint64_t seed) {
	struct outcome whole = replay(script, SIZE_MAX, 0);
	struct outcome split = replay(script, largest, seed);
	bool same = same_bytes(&whole.to_backend, &split.to_backend) &&
	            same_bytes(&whole.to_client, &split.to_client);
	outcome_finish(&whole);
	outcome_finish(&split);
	return same && observer_changes_nothing(script, largest, seed);
}

#endif
