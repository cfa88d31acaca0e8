/*
 * worker_xact.h
 *		A worker's short transactions, which never keep anybody waiting.
 */
#ifndef WORKER_XACT_H
#define WORKER_XACT_H

#include "storage/lockdefs.h"

#define STEP_PAUSE_MS 10

/* Both leave the current memory context as it is. */
extern void step_begin(void);
extern void step_end(void);

/* Fails rather than wait.  The table may turn out to be gone. */
extern bool step_lock_table(Oid table, LOCKMODE mode);

/* Between steps */
extern void step_pause(void);

#endif /* WORKER_XACT_H */
