/*
 * worker_queue.h
 *		Messages between backends, the launcher and its workers.
 */
#ifndef WORKER_QUEUE_H
#define WORKER_QUEUE_H

#include "nodes/pg_list.h"

/* How many workers may run at once.  Each uses one slot in shared memory. */
#define WORKER_SLOTS 2

/* The result of a worker run.  Later values need a sooner retry. */
typedef enum WorkerOutcome
{
	WORKER_DONE,
	WORKER_FAILED,
	WORKER_POSTPONED /* gave way to another process's lock */
} WorkerOutcome;

extern Size worker_queue_shmem_size(void);
extern void worker_queue_shmem_init(void);

/* For any process; these neither wait nor fail */
extern void worker_queue_request(Oid database);
extern bool worker_queue_lacks_workers(void);

/* For the launcher */
extern void worker_queue_attach_launcher(void);
extern List *worker_queue_take_requests(bool *overflowed);
extern void worker_queue_set_shortage(bool shortage);
extern bool worker_queue_assign_slot(int slot, Oid database);
extern WorkerOutcome worker_queue_outcome(int slot);

/* For a worker */
extern Oid worker_queue_attach_worker(int slot);
extern bool worker_queue_is_worker_of(Oid database);
extern void worker_queue_report(WorkerOutcome outcome);

#endif /* WORKER_QUEUE_H */
