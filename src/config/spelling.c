#include "config/spelling.h"

#include "base/sizes.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum { LONGEST = 32 };

static int fold(char c) {
    if (c == '-')
        return '_';
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Edits from `typed` to `valid`. Adding a letter costs half, since people shorten words. */
static int distance(const char *typed, const char *valid) {
    enum { ADD = 1, EDIT = 2 };
    int rows = (int)strnlen(typed, LONGEST), columns = (int)strnlen(valid, LONGEST);
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            int64_t best = i * EDIT + j * ADD;
            if (i && j) {
                best = mgs_min(cost[i - 1][j] + EDIT, cost[i][j - 1] + ADD);
                best =
                    mgs_min(best, cost[i - 1][j - 1] + (fold(typed[i - 1]) == fold(valid[j - 1]) ? 0 : EDIT));
            }
            if (i > 1 && j > 1 && typed[i - 1] == valid[j - 2] && typed[i - 2] == valid[j - 1])
                best = mgs_min(best, cost[i - 2][j - 2] + ADD); /* two letters swapped */
            cost[i][j] = (int)best;
        }
    /* Relative to the lengths, or the shortest key would be nearest to everything. */
    return 100 * cost[rows][columns] / (rows + columns + 1);
}

/* Words that people use for a valid one, though they are spelt more like another. */
static bool is_synonym(const char *typed, const char *valid) {
    static const char *const pairs[][2] = {{"gpu", "cuda"}, {"device", "cuda"},    {"nvidia", "cuda"},
                                           {"host", "cpu"}, {"single", "float32"}, {"double", "float64"}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (strcasecmp(typed, pairs[i][0]) == 0 && strcmp(valid, pairs[i][1]) == 0)
            return true;
    return false;
}

void mgs_spelling_offer(mgs_spelling *spelling, const char *valid) {
    int edits = is_synonym(spelling->typed, valid) ? 0 : distance(spelling->typed, valid);
    if (!spelling->nearest || edits < spelling->distance) {
        spelling->nearest = valid;
        spelling->distance = edits;
    }
}
