/*
 * worker_xact.h
 *		A worker's short transactions, which hold locks only briefly.
 */
#ifndef WORKER_XACT_H
#define WORKER_XACT_H

#include "storage/lockdefs.h"

#define LOCK_RETRY_MS 10

extern void worker_xact_begin(void);
extern void worker_xact_commit(void);

extern bool worker_xact_try_lock(Oid table, LOCKMODE mode);

extern void worker_xact_check_for_exit(void);
extern void worker_xact_sleep(void);

#endif /* WORKER_XACT_H */
