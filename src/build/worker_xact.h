/*
 * worker_xact.h
 *		A worker's short transactions, which never keep anybody waiting.
 */
#ifndef WORKER_XACT_H
#define WORKER_XACT_H

#include "storage/lockdefs.h"

#define LOCK_RETRY_MS 10

/* Both leave the current memory context as it is. */
extern void worker_xact_begin(void);
extern void worker_xact_commit(void);

/* Fails rather than wait.  The table may turn out to be gone. */
extern bool worker_xact_try_lock(Oid table, LOCKMODE mode);

/* Between steps */
extern void worker_xact_check_for_exit(void);
extern void worker_xact_sleep(void);

#endif /* WORKER_XACT_H */
