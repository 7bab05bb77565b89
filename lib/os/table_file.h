/* A table's file while it is not mapped: checking it, reading it and converting it. */
#ifndef OS_TABLE_FILE_H
#define OS_TABLE_FILE_H

#include "base/error.h"
#include "state/format.h"

/* Returns a descriptor for the file, made or converted as needed. Errors are as for table_open. */
[[nodiscard]] int table_file_open(int folder, const struct table_format *format,
                                  struct error *error);

/* These two change nothing, so they are safe while another supervisor uses the file. */

/* Whether table_file_open would succeed, room for a conversion included. */
[[nodiscard]] int table_file_check(int folder, const struct table_format *format,
                                   struct error *error);
/* Reads the first row, zero-extended. */
[[nodiscard]] int table_file_read(int folder, const struct table_format *format, void *row,
                                  struct error *error);

/* If `fd` is a table that `folder` has no file of, copies it there. */
void table_file_restore(int folder, int fd);

#endif
