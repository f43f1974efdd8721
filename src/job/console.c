#include "job/console.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 8192 };

/* One write for the whole line, so that ranks and threads do not cut into each other's. */
static void write_line(FILE *stream, const char *prefix, const char *text) {
    char line[LINE_BYTES], *end = stpcpy(line, prefix);
    for (const unsigned char *at = (const unsigned char *)text; *at && end < line + sizeof line - 8; at++) {
        if (*at == '\n')
            end = stpcpy(end, "\\n");
        else if (*at < ' ' || *at == 0x7f)
            end += sprintf(end, "\\x%02x", *at);
        else
            *end++ = (char)*at;
    }
    *end++ = '\n';
    fwrite(line, 1, (size_t)(end - line), stream);
    fflush(stream);
}

static void take_line(void *context, mgs_log_level level, const char *line) {
    mgs_console *console = context;
    const int bytes = (int)strlen(line) + 1;
    pthread_mutex_lock(&console->lock);
    const bool kept = level == MGS_LOG_NOTE && console->notes_bytes + bytes < MGS_NOTES_BYTES;
    if (kept) {
        memcpy(console->notes + console->notes_bytes, line, (size_t)bytes);
        console->notes_bytes += bytes;
    }
    pthread_mutex_unlock(&console->lock);
    if (!kept) {
        char prefix[32];
        snprintf(prefix, sizeof prefix, "rank %d: ", console->comm->rank);
        write_line(console->out, prefix, line);
    }
}

void mgs_console_open(mgs_console *console, mgs_comm *comm, int verbosity, FILE *out, FILE *err) {
    *console =
        (mgs_console){comm, out, err, {verbosity, take_line, console}, PTHREAD_MUTEX_INITIALIZER, 0, ""};
}

void mgs_console_print(const mgs_console *console, int level, const char *format, ...) {
    if (!mgs_comm_is_root(console->comm) || level > console->log.verbosity)
        return;
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    write_line(console->out, "", line);
}

static bool has_note(const char *notes, const char *note) {
    for (; *notes; notes += strlen(notes) + 1)
        if (strcmp(notes, note) == 0)
            return true;
    return false;
}

/* Shows a note of `rank`, unless a lower rank had it too. */
static void show_note(const mgs_console *console, char (*all)[MGS_NOTES_BYTES], int rank, const char *note) {
    int others = 0;
    for (int other = 0; other < console->comm->size; other++) {
        if (other == rank || !has_note(all[other], note))
            continue;
        if (other < rank)
            return;
        others++;
    }
    char prefix[64] = "note: ";
    if (others + 1 < console->comm->size && others > 0)
        snprintf(prefix, sizeof prefix, "note (rank %d and %d more): ", rank, others);
    else if (others + 1 < console->comm->size)
        snprintf(prefix, sizeof prefix, "note (rank %d): ", rank);
    write_line(console->out, prefix, note);
}

void mgs_console_show_notes(mgs_console *console) {
    mgs_comm *comm = console->comm;
    char mine[MGS_NOTES_BYTES] = {0};
    pthread_mutex_lock(&console->lock);
    memcpy(mine, console->notes, (size_t)console->notes_bytes);
    console->notes_bytes = 0;
    pthread_mutex_unlock(&console->lock);

    void *all = NULL;
    mgs_error ignored; /* notes are not worth failing a job for */
    if (comm->ops->minimum(comm, !mine[0]) ||
        mgs_comm_collect(comm, mine, sizeof mine, &all, &ignored) != MGS_OK)
        return;
    char(*notes)[MGS_NOTES_BYTES] = all;
    for (int rank = 0; notes && rank < comm->size; rank++)
        for (const char *note = notes[rank]; *note; note += strlen(note) + 1)
            show_note(console, notes, rank, note);
    free(all);
}

int mgs_console_fail(FILE *err, const mgs_error *error) {
    write_line(err, "mgsolve: ", error->message);
    return (int)error->code;
}

const char *mgs_console_quantity(double value, char text[MGS_QUANTITY_BYTES]) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    int scale = 0;
    for (; value >= 999.5 && scale + 1 < MGS_COUNT(prefixes); scale++)
        value /= 1000;
    snprintf(text, MGS_QUANTITY_BYTES, "%.3g %s", value, prefixes[scale]);
    return text;
}
