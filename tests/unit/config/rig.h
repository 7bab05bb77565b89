/* Configs written into a scratch folder, which is the working directory until the test ends. */
#ifndef TESTS_CONFIG_RIG_H
#define TESTS_CONFIG_RIG_H

#include "config/config.h"
#include "unit/check.h"

#define CHECK_HAS(text, part) check_has(text, part, __FILE__, __LINE__)

/* Returns the folder. */
const char *rig_start(void);
void write_bytes(const char *path, const void *bytes, size_t size);
void write_file(const char *path, const char *text);
/* These load "test.ini". What they return lasts until the next of them is called. */
const struct config *load(const char *text);
const char *faults_of(const char *text);
const char *faults_of_file(const char *path);
/* The one service of a config that has a command and these lines. */
const struct service_config *service_with(const char *lines);
/* The folder's path with `name` after it, until the next call. */
const char *in_folder(const char *name);
void check_has(const char *text, const char *part, const char *file, int line);
/* The next number below `bound`, from a fixed seed. */
unsigned draw(unsigned bound);

#endif
