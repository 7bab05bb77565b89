#include "net/steer.h"

#include <errno.h>
#include <linux/filter.h>

#include "net/inet.h"

#define STATEMENT(code, k) {(code), 0, 0, (uint32_t)(k)}
#define JUMP(test, k, if_true, if_false) {BPF_JMP | (test), (if_true), (if_false), (uint32_t)(k)}
/* The program starts at the payload; the headers are reached through this offset. */
#define IP_HEADER(offset) (SKF_NET_OFF + (offset))

enum {
	SCRATCH_PORT,
	SCRATCH_HOST
};

/* Leaves the source in scratch memory. The port stays 0, which no rule has, for other machines. */
static const struct sock_filter read_source[] = {
	STATEMENT(BPF_LD | BPF_IMM, 0),
	STATEMENT(BPF_ST, SCRATCH_PORT),
	STATEMENT(BPF_ST, SCRATCH_HOST),
	STATEMENT(BPF_LD | BPF_B | BPF_ABS, IP_HEADER(0)),
	JUMP(BPF_JGE | BPF_K, 0x60, 11, 0),

	/* IPv4: the source must be the destination. */
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(12)),
	STATEMENT(BPF_ST, SCRATCH_HOST),
	STATEMENT(BPF_MISC | BPF_TAX, 0),
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(16)),
	JUMP(BPF_JEQ | BPF_X, 0, 0, 22),
	STATEMENT(BPF_LD | BPF_B | BPF_ABS, IP_HEADER(0)),
	STATEMENT(BPF_ALU | BPF_AND | BPF_K, 0x0f),
	STATEMENT(BPF_ALU | BPF_LSH | BPF_K, 2),
	STATEMENT(BPF_MISC | BPF_TAX, 0),
	STATEMENT(BPF_LD | BPF_H | BPF_IND, IP_HEADER(0)),
	STATEMENT(BPF_JMP | BPF_JA, 15),

	/* IPv6: so must its first three words; the rules compare the fourth. */
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(8)),
	STATEMENT(BPF_MISC | BPF_TAX, 0),
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(24)),
	JUMP(BPF_JEQ | BPF_X, 0, 0, 12),
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(12)),
	STATEMENT(BPF_MISC | BPF_TAX, 0),
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(28)),
	JUMP(BPF_JEQ | BPF_X, 0, 0, 8),
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(16)),
	STATEMENT(BPF_MISC | BPF_TAX, 0),
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(32)),
	JUMP(BPF_JEQ | BPF_X, 0, 0, 4),
	STATEMENT(BPF_LD | BPF_W | BPF_ABS, IP_HEADER(20)),
	STATEMENT(BPF_ST, SCRATCH_HOST),
	STATEMENT(BPF_LD | BPF_H | BPF_ABS, IP_HEADER(40)),

	STATEMENT(BPF_ST, SCRATCH_PORT),
};

struct program {
	/* A rule takes five steps. A run takes three, and at most every other member starts one. */
	struct sock_filter steps[COUNT_OF(read_source) + (size_t)STEER_RULES_MAX * 5 + 6 +
	                         (size_t)STEER_MEMBERS_MAX / 2 * 3];
	uint16_t count;
};

static void emit(struct program *program, const struct sock_filter *steps, size_t count) {
	for (size_t i = 0; i < count; i++) {
		program->steps[program->count++] = steps[i];
	}
}

static void emit_rule(struct program *program, const struct steer_rule *rule) {
	const struct sock_filter steps[] = {
		STATEMENT(BPF_LD | BPF_MEM, SCRATCH_PORT),  JUMP(BPF_JEQ | BPF_K, rule->port, 0, 3),
		STATEMENT(BPF_LD | BPF_MEM, SCRATCH_HOST),  JUMP(BPF_JEQ | BPF_K, rule->host, 0, 1),
		STATEMENT(BPF_RET | BPF_K, rule->position),
	};
	emit(program, steps, COUNT_OF(steps));
}

static void emit_share(struct program *program, const struct steering *steering) {
	const struct sock_filter steps[] = {
		STATEMENT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RANDOM),
		STATEMENT(BPF_ALU | BPF_MOD | BPF_K, 100 * 100),
		JUMP(BPF_JGE | BPF_K, steering->share, 1, 0),
		STATEMENT(BPF_RET | BPF_K, steering->favoured),
	};
	emit(program, steps, COUNT_OF(steps));
}

/* Draws n, and returns the nth chosen position. A run of neighbours shares one comparison. */
static void emit_draw(struct program *program, const bool *chosen, uint32_t total) {
	const struct sock_filter draw[] = {
		STATEMENT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RANDOM),
		STATEMENT(BPF_ALU | BPF_MOD | BPF_K, total),
	};
	emit(program, draw, COUNT_OF(draw));
	uint32_t seen = 0;
	for (uint32_t position = 0; seen < total; position++) {
		seen += chosen[position];
		if (chosen[position] && (seen == total || !chosen[position + 1])) {
			const struct sock_filter run[] = {
				JUMP(BPF_JGE | BPF_K, seen, seen == total ? 0 : 2, 0),
				STATEMENT(BPF_ALU | BPF_ADD | BPF_K, position + 1 - seen),
				STATEMENT(BPF_RET | BPF_A, 0),
			};
			emit(program, run, COUNT_OF(run));
		}
	}
}

bool steering_add_rule(struct steering *steering, const struct address *source, size_t position) {
	if (steering->rule_count == STEER_RULES_MAX) {
		return false;
	}
	steering->rules[steering->rule_count++] = (struct steer_rule){
		.host = ntohl(inet_host(source).s6_addr32[3]),
		.port = inet_port(source),
		.position = (uint16_t)position,
	};
	return true;
}

int steering_attach(const struct steering *steering, int fd) {
	uint32_t total = 0;
	for (size_t position = 0; position < STEER_MEMBERS_MAX; position++) {
		total += steering->chosen[position];
	}
	struct program program;
	program.count = 0;
	if (steering->rule_count > 0) {
		emit(&program, read_source, COUNT_OF(read_source));
	}
	for (size_t i = 0; i < steering->rule_count; i++) {
		emit_rule(&program, &steering->rules[i]);
	}
	if (steering->share > 0) {
		emit_share(&program, steering);
	}
	emit_draw(&program, steering->chosen, total);
	struct sock_fprog whole = {.len = program.count, .filter = program.steps};
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &whole, sizeof(whole)) < 0
	               ? -errno
	               : 0;
}
