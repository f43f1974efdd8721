/* The parts of an mgs_option, for files that hold a table of them. */
#ifndef MGS_CONFIG_OPTION_ROW_H
#define MGS_CONFIG_OPTION_ROW_H

#include "config/options.h"

// NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes none
#define FIELD(values, member) .offset = offsetof(values, member), .size = sizeof((values *)0)->member
// NOLINTEND(bugprone-macro-parentheses)
#define NUMBER(kind, from, to) .type = MGS_OPTION_##kind, .low = (from), .high = (to)
#define WORDS(words) .type = MGS_OPTION_CHOICE, .choices = (words)
#define CHOICE(...) WORDS(((const char *const[]){__VA_ARGS__, NULL}))
#define PLAIN(kind) .type = MGS_OPTION_##kind
#define ABOUT(in_group, by_default, text) .group = (in_group), .initial = (by_default), .help = (text)

#endif
