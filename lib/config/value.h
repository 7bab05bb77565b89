/* One key's value: read from text, written back as text, and digested for comparing. */
#ifndef CONFIG_VALUE_H
#define CONFIG_VALUE_H

#include "config/draft.h"

#define LIST_SEPARATORS " \t,"

/* `field` is the key's field in the draft. */
[[nodiscard]] int value_parse(struct draft *draft, const struct key *key, const char *text,
                              void *field, struct error *error);
/* Adds item number `index` as value_parse reads it. False if the key has no such item. */
bool value_format(const struct service_config *service, const struct key *key, size_t index,
                  struct buf *out);
/* Equal for values that mean the same, however they were spelled. */
uint64_t value_digest(const struct service_config *service, const struct key *key);
bool value_differs(const struct service_config *a, const struct service_config *b,
                   const struct key *key);
/* Blanks between words count as one, so that laying a command out anew changes nothing. */
uint64_t digest_add_command(uint64_t hash, const char *command);
/* `blank` is a service with no key written. */
uint64_t service_fingerprint(const struct service_config *service,
                             const struct service_config *blank);

/* Where choice `number` starts in the key's hint. */
const char *choice_word(const struct key *key, int64_t number);

/* For the kinds that are kept as one integer. */
[[nodiscard]] int integer_parse(const struct draft *draft, const struct key *key, const char *text,
                                void *field, struct error *error);
void value_store(const struct key *key, void *field, int64_t number);
int64_t value_load(const struct key *key, const void *field);

[[nodiscard]] int check_parse(struct draft *draft, const struct key *key, const char *text,
                              struct check *check, struct error *error);
const char *check_kind_name(enum check_kind kind);
void check_format(const struct check *check, struct buf *out);
/* The kind of check that `text` starts with, or CHECK_NONE. */
enum check_kind check_kind_of(const char *text);

/* For the kinds that are a set of names, kept as one bit each: signals and capabilities. */
[[nodiscard]] int mask_parse(const struct key *key, const char *text, uint64_t *mask,
                             struct error *error);
void mask_format(const struct key *key, uint64_t mask, struct buf *out);

[[nodiscard]] int codes_parse(const char *text, uint64_t codes[SUCCESS_WORDS], struct error *error);
void codes_format(const uint64_t codes[SUCCESS_WORDS], struct buf *out);

[[nodiscard]] int limit_parse(struct draft *draft, const char *text, struct error *error);
const char *limit_name(int resource);
void limit_format(const struct limit *limit, struct buf *out);

#endif
