/* The word in front of a line that confines it to some ranks. */
#include "config/settings.h"

#include "config/list.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static mgs_code match_remainder(const char *selector, int rank, bool *matches, mgs_error *error) {
    const char *cursor = selector + 2;
    mgs_list_item divisor, remainder;
    if (!mgs_list_next(&cursor, &divisor) || !mgs_list_next(&cursor, &remainder) || *cursor ||
        divisor.first != divisor.last || remainder.first != remainder.last ||
        remainder.first >= divisor.first)
        return mgs_error_set(
            error, MGS_INVALID,
            "selector '%s' needs a divisor and a smaller remainder, as in !%%2,0 for even ranks", selector);
    *matches = rank % divisor.first == remainder.first;
    return MGS_OK;
}

static mgs_code match_list(const char *selector, int number, bool *matches, mgs_error *error) {
    if (!selector[2] || !mgs_list_is_valid(selector + 2, INT_MAX, false))
        return mgs_error_set(error, MGS_INVALID,
                             "selector '%s' needs a list of ranks, as in !%c0 or !%c0-3,8", selector,
                             selector[1], selector[1]);
    const char *cursor = selector + 2;
    *matches = false;
    for (mgs_list_item item; mgs_list_next(&cursor, &item);)
        *matches |= item.first <= number && number <= item.last;
    return MGS_OK;
}

/* A host answers to its full name and to the part before the first dot. */
static mgs_code match_host(const char *selector, const char *host, bool *matches, mgs_error *error) {
    if (!selector[2])
        return mgs_error_set(error, MGS_INVALID, "selector '!N' needs a host, as in !Ngpu07 or !Ngpu0*");
    char short_name[256];
    snprintf(short_name, sizeof short_name, "%.*s", (int)strcspn(host, "."), host);
    *matches = fnmatch(selector + 2, host, FNM_CASEFOLD) == 0 ||
               fnmatch(selector + 2, short_name, FNM_CASEFOLD) == 0;
    return MGS_OK;
}

mgs_code mgs_selector_match(const char *selector, const mgs_identity *identity, bool *matches,
                            mgs_error *error) {
    switch (selector[1]) {
    case '%':
        return match_remainder(selector, identity->rank, matches, error);
    case '#':
        return match_list(selector, identity->rank, matches, error);
    case 'L':
        return match_list(selector, identity->local_rank, matches, error);
    case 'N':
        return match_host(selector, identity->host, matches, error);
    default:
        return mgs_error_set(error, MGS_INVALID,
                             "unknown selector '%s'; there are !#RANKS, !LLOCAL_RANKS, !NHOST and "
                             "!%%DIVISOR,REMAINDER",
                             selector);
    }
}
