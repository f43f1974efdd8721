#ifndef MGS_CLI_SIGNALS_H
#define MGS_CLI_SIGNALS_H

/* Catches INT, TERM, USR1 and, unless it is ignored, HUP; a second INT kills at once. */
void mgs_signals_catch(void);

#endif
