/*
 * worker_queue.c
 *		Messages between backends, the launcher and its workers.
 *
 * A request only names a database that needs a worker run.  The worker finds
 * out from the catalog and the registry what there is to do, so a redundant
 * request is harmless, and a lost one is made again by the next lookup that
 * finds its filter missing.
 *
 * Every function takes the queue's spinlock itself, if it needs it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#include "shmem/worker_queue.h"

#define MAX_REQUESTS 64

typedef struct WorkerSlot
{
	Oid database;
	bool occupied;
	WorkerOutcome outcome;
} WorkerSlot;

typedef struct WorkerQueue
{
	slock_t mutex; /* protects all of this */
	Latch *launcher;
	bool worker_shortage;
	bool overflowed;
	int request_count;
	Oid requests[MAX_REQUESTS];
	WorkerSlot slots[WORKER_SLOTS];
} WorkerQueue;

static WorkerQueue *queue;
static WorkerSlot *my_slot;

/* The shared memory that the queue needs */
Size
worker_queue_shmem_size(void)
{
	return sizeof(WorkerQueue);
}

/* Creates or attaches to the queue.  The caller holds AddinShmemInitLock. */
void
worker_queue_shmem_init(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	queue = ShmemInitStruct("username_bloom worker queue", sizeof(WorkerQueue),
							&found);
	if (found)
		return;
	memset(queue, 0, sizeof(WorkerQueue));
	SpinLockInit(&queue->mutex);
}

/* Asks the launcher to run a worker in a database.  Neither waits nor fails. */
void
worker_queue_request(Oid database)
{
	Latch *launcher;
	int i = 0;

	SpinLockAcquire(&queue->mutex);
	while (i < queue->request_count && queue->requests[i] != database)
		i++;
	if (i == MAX_REQUESTS)
		queue->overflowed = true;
	else if (i == queue->request_count)
		queue->requests[queue->request_count++] = database;
	launcher = queue->launcher;
	SpinLockRelease(&queue->mutex);

	if (launcher != NULL)
		SetLatch(launcher);
}

/* True if no launcher is running, or it could not start a background worker. */
bool
worker_queue_lacks_workers(void)
{
	bool lack;

	SpinLockAcquire(&queue->mutex);
	lack = queue->launcher == NULL || queue->worker_shortage;
	SpinLockRelease(&queue->mutex);
	return lack;
}

static void
set_launcher(int code, Datum latch)
{
	SpinLockAcquire(&queue->mutex);
	queue->launcher = (Latch *) DatumGetPointer(latch);
	SpinLockRelease(&queue->mutex);
}

/* Registers this process as the launcher, whose latch each request sets. */
void
worker_queue_attach_launcher(void)
{
	before_shmem_exit(set_launcher, PointerGetDatum(NULL));
	set_launcher(0, PointerGetDatum(MyLatch));
}

/*
 * Empties the queue, and returns the database OIDs as a list in the current
 * memory context.  Sets *overflowed if requests were lost: then any database
 * may need a worker run.
 */
List *
worker_queue_take_requests(bool *overflowed)
{
	Oid requests[MAX_REQUESTS];
	List *databases = NIL;
	int count;

	Assert(queue->launcher == MyLatch);
	SpinLockAcquire(&queue->mutex);
	count = queue->request_count;
	memcpy(requests, queue->requests, sizeof(requests));
	*overflowed = queue->overflowed;
	queue->request_count = 0;
	queue->overflowed = false;
	SpinLockRelease(&queue->mutex);

	for (int i = 0; i < count; i++)
		databases = lappend_oid(databases, requests[i]);
	return databases;
}

/* Records whether the launcher has run out of background workers. */
void
worker_queue_set_shortage(bool shortage)
{
	Assert(queue->launcher == MyLatch);
	SpinLockAcquire(&queue->mutex);
	queue->worker_shortage = shortage;
	SpinLockRelease(&queue->mutex);
}

/*
 * Assigns a worker slot to a database, before its worker is started.  Returns
 * false if a worker that an earlier launcher started still occupies the slot.
 */
bool
worker_queue_assign_slot(int slot, Oid database)
{
	bool vacant;

	Assert(queue->launcher == MyLatch);
	Assert(slot >= 0 && slot < WORKER_SLOTS);
	SpinLockAcquire(&queue->mutex);
	vacant = !queue->slots[slot].occupied;
	if (vacant)
		queue->slots[slot] = (WorkerSlot){database, false, WORKER_FAILED};
	SpinLockRelease(&queue->mutex);
	return vacant;
}

/* What the slot's worker reported, or WORKER_FAILED if it reported nothing */
WorkerOutcome
worker_queue_outcome(int slot)
{
	WorkerOutcome outcome;

	Assert(queue->launcher == MyLatch);
	Assert(slot >= 0 && slot < WORKER_SLOTS);
	SpinLockAcquire(&queue->mutex);
	outcome = queue->slots[slot].outcome;
	SpinLockRelease(&queue->mutex);
	return outcome;
}

static void
release_worker_slot(int code, Datum arg)
{
	SpinLockAcquire(&queue->mutex);
	my_slot->occupied = false;
	SpinLockRelease(&queue->mutex);
}

/*
 * Occupies a worker slot until this process exits, and returns its database.
 * Returns InvalidOid if that database has a worker already: the build protocol
 * relies on there being only one.
 */
Oid
worker_queue_attach_worker(int slot)
{
	Oid database;

	Assert(my_slot == NULL);
	Assert(slot >= 0 && slot < WORKER_SLOTS);
	SpinLockAcquire(&queue->mutex);
	database = queue->slots[slot].database;
	for (int i = 0; i < WORKER_SLOTS; i++)
	{
		if (queue->slots[i].occupied && queue->slots[i].database == database)
			database = InvalidOid;
	}
	if (OidIsValid(database))
		queue->slots[slot].occupied = true;
	SpinLockRelease(&queue->mutex);

	if (OidIsValid(database))
	{
		my_slot = &queue->slots[slot];
		before_shmem_exit(release_worker_slot, 0);
	}
	return database;
}

/* True if this process is the one worker of that database. */
bool
worker_queue_is_worker_of(Oid database)
{
	return my_slot != NULL && my_slot->database == database;
}

/* Stores this worker's outcome, for the launcher to read once it has exited. */
void
worker_queue_report(WorkerOutcome outcome)
{
	Assert(my_slot != NULL);
	SpinLockAcquire(&queue->mutex);
	my_slot->outcome = outcome;
	SpinLockRelease(&queue->mutex);
}
