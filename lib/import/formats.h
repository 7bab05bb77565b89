/* The importers. Each fills the outline from the text of the job's file, and may cut that text up.
 */
#ifndef IMPORT_FORMATS_H
#define IMPORT_FORMATS_H

#include "import/outline.h"

void import_supervisord(struct outline *outline, char *text);
void import_systemd(struct outline *outline, char *text);
void import_procfile(struct outline *outline, char *text);

/* The length of the name in `name: command`, or 0 if the line is not of that form. */
size_t procfile_name_length(const char *line);

#endif
