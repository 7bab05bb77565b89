/*
 * The settings behind each number in the records. They are kept twice: whole in a memfd, which the
 * keeper holds, and without secrets in the file `settings`.
 *
 * Both are a series of entries, each a text that ends in NUL:
 *
 *   CHECK NUMBER FINGERPRINT NAME\nBODY
 *
 * The first three are 16 hex digits each, and CHECK is the FNV-1a hash of all that follows it. An
 * entry that fails its check was cut short, and is skipped. Where NUMBER equals FINGERPRINT, BODY
 * holds a service's keys by name; see config/serialize.c. Otherwise the entry is a release of the
 * settings with that fingerprint, and BODY, which is secret, holds its pins; see config/release.h.
 * Of two entries with one number the first counts, and the first with a name is that service's
 * latest.
 *
 * Version 1 had the file `services` instead: three texts for each entry (the fingerprint in hex,
 * the name and the keys, less secrets), and at the end 8 bytes, the hash of all before them.
 */
#ifndef STATE_SETTINGS_H
#define STATE_SETTINGS_H

#include "base/util.h"

#define SETTINGS_FILE "settings"
#define VERSION1_SETTINGS_FILE "services"

constexpr int ENTRY_DIGITS = 16;
constexpr size_t ENTRY_NUMBER_AT = 17;
constexpr size_t ENTRY_FINGERPRINT_AT = 34;
constexpr size_t ENTRY_NAME_AT = 51;

#endif
