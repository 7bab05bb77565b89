/* Fills a draft from text: first with the table's defaults, then key by key. */
#ifndef CONFIG_DRAFT_PARSE_H
#define CONFIG_DRAFT_PARSE_H

#include "config/draft.h"

void draft_init(struct draft *draft);
/* Parses a value whose variables need no more expanding. The draft may point into `text`. */
[[nodiscard]] int draft_set(struct draft *draft, const struct key *key, const char *text,
                            struct error *error);

#endif
