/*
 * worker_queue.c
 *		Messages between backends, the launcher and its workers.
 *
 * A request says only "look at this database".  The worker finds out from the
 * catalog what there is to do, so a spare request is harmless, and a lost one
 * is made again by the next lookup that misses its filter.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#include "shmem/worker_queue.h"

#define MAX_REQUESTS 64

typedef struct Desk
{
	Oid database;
	bool occupied;
	VisitOutcome outcome;
} Desk;

typedef struct Visits
{
	slock_t mutex; /* protects all of this */
	Latch *launcher;
	bool worker_shortage;
	bool overflowed;
	int request_count;
	Oid requests[MAX_REQUESTS];
	Desk desks[VISIT_DESKS];
} Visits;

static Visits *visits;
static Desk *my_desk;

Size
visits_shmem_size(void)
{
	return sizeof(Visits);
}

void
visits_shmem_init(void)
{
	bool found;

	visits = ShmemInitStruct("username_bloom visits", sizeof(Visits), &found);
	if (found)
		return;
	memset(visits, 0, sizeof(Visits));
	SpinLockInit(&visits->mutex);
}

void
visits_request(Oid database)
{
	Latch *launcher;
	int i = 0;

	SpinLockAcquire(&visits->mutex);
	while (i < visits->request_count && visits->requests[i] != database)
		i++;
	if (i == MAX_REQUESTS)
		visits->overflowed = true;
	else if (i == visits->request_count)
		visits->requests[visits->request_count++] = database;
	launcher = visits->launcher;
	SpinLockRelease(&visits->mutex);

	if (launcher != NULL)
		SetLatch(launcher);
}

bool
visits_lack_workers(void)
{
	bool lack;

	SpinLockAcquire(&visits->mutex);
	lack = visits->launcher == NULL || visits->worker_shortage;
	SpinLockRelease(&visits->mutex);
	return lack;
}

static void
set_launcher(int code, Datum latch)
{
	SpinLockAcquire(&visits->mutex);
	visits->launcher = (Latch *) DatumGetPointer(latch);
	SpinLockRelease(&visits->mutex);
}

void
visits_become_launcher(void)
{
	before_shmem_exit(set_launcher, PointerGetDatum(NULL));
	set_launcher(0, PointerGetDatum(MyLatch));
}

/* After an overflow, any database may be waiting. */
List *
visits_take_requests(bool *overflowed)
{
	Oid requests[MAX_REQUESTS];
	List *databases = NIL;
	int count;

	SpinLockAcquire(&visits->mutex);
	count = visits->request_count;
	memcpy(requests, visits->requests, sizeof(requests));
	*overflowed = visits->overflowed;
	visits->request_count = 0;
	visits->overflowed = false;
	SpinLockRelease(&visits->mutex);

	for (int i = 0; i < count; i++)
		databases = lappend_oid(databases, requests[i]);
	return databases;
}

void
visits_note_worker_shortage(bool shortage)
{
	SpinLockAcquire(&visits->mutex);
	visits->worker_shortage = shortage;
	SpinLockRelease(&visits->mutex);
}

/* Fails while a worker of an earlier launcher is still there. */
bool
visits_assign_desk(int desk, Oid database)
{
	bool vacant;

	SpinLockAcquire(&visits->mutex);
	vacant = !visits->desks[desk].occupied;
	if (vacant)
		visits->desks[desk] = (Desk){database, false, VISIT_FAILED};
	SpinLockRelease(&visits->mutex);
	return vacant;
}

VisitOutcome
visits_outcome(int desk)
{
	VisitOutcome outcome;

	SpinLockAcquire(&visits->mutex);
	outcome = visits->desks[desk].outcome;
	SpinLockRelease(&visits->mutex);
	return outcome;
}

static void
leave_desk(int code, Datum arg)
{
	SpinLockAcquire(&visits->mutex);
	my_desk->occupied = false;
	SpinLockRelease(&visits->mutex);
}

/*
 * Returns the database to visit, or InvalidOid if it has a worker already.
 * The registry relies on there being only one.
 */
Oid
visits_take_desk(int desk)
{
	Oid database;

	SpinLockAcquire(&visits->mutex);
	database = visits->desks[desk].database;
	for (int i = 0; i < VISIT_DESKS; i++)
	{
		if (visits->desks[i].occupied && visits->desks[i].database == database)
			database = InvalidOid;
	}
	if (OidIsValid(database))
		visits->desks[desk].occupied = true;
	SpinLockRelease(&visits->mutex);

	if (OidIsValid(database))
	{
		my_desk = &visits->desks[desk];
		before_shmem_exit(leave_desk, 0);
	}
	return database;
}

void
visits_report(VisitOutcome outcome)
{
	SpinLockAcquire(&visits->mutex);
	my_desk->outcome = outcome;
	SpinLockRelease(&visits->mutex);
}
