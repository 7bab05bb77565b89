/* Turns a supervisord config, a systemd unit, a crontab or a Procfile into a lastcall config. */
#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H

#include "base/buf.h"
#include "base/error.h"

/*
 * The format is a name that --from takes, or nullptr to tell it from the file. Adds
 * the new config to `config`, and to `notes` a line of the form "FILE:LINE: ...\n" for each thing
 * that has no equivalent. Returns 0, or a negative errno: then `error` says why, and neither buf is
 * to be shown.
 */
[[nodiscard]] int import_file(const char *path, const char *format_or_null, struct buf *config,
                              struct buf *notes, struct error *error);
/* The same for `bytes`, as if they were the file at `path`. It reads no file, included or other. */
[[nodiscard]] int import_bytes(const char *path, const char *bytes, size_t size,
                               const char *format_or_null, struct buf *config, struct buf *notes,
                               struct error *error);

/* A config_converter for a Procfile: it becomes a config that runs it as foreman does. */
[[nodiscard]] int import_to_run(const char *path, struct buf *config, struct buf *notes,
                                struct error *error);

#endif
