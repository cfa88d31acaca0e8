/*
 * worker_queue.h
 *		Messages between backends, the launcher and its workers.
 */
#ifndef WORKER_QUEUE_H
#define WORKER_QUEUE_H

#include "nodes/pg_list.h"

/* How many workers may run at once.  Each has a desk. */
#define VISIT_DESKS 2

/* In rising order of how soon the launcher must come back */
typedef enum VisitOutcome
{
	VISIT_DONE,
	VISIT_STARVED, /* come back when memory or a slot is released */
	VISIT_FAILED,
	VISIT_POSTPONED /* stepped aside for somebody's lock */
} VisitOutcome;

extern Size visits_shmem_size(void);
extern void visits_shmem_init(void);

/* For any process; these neither wait nor fail */
extern void visits_request(Oid database);
extern bool visits_lack_workers(void);

/* For the launcher */
extern void visits_become_launcher(void);
extern List *visits_take_requests(bool *overflowed);
extern void visits_note_worker_shortage(bool shortage);
extern bool visits_assign_desk(int desk, Oid database);
extern VisitOutcome visits_outcome(int desk);

/* For a worker */
extern Oid visits_take_desk(int desk);
extern void visits_report(VisitOutcome outcome);

#endif /* WORKER_QUEUE_H */
