/*
 * setup.c
 *		Requesting and initializing shared memory at server start.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "shmem/counters.h"
#include "shmem/journal.h"
#include "shmem/partition_set.h"
#include "shmem/persist.h"
#include "shmem/pool.h"
#include "shmem/recent_buffers.h"
#include "shmem/registry_internal.h"
#include "shmem/replay_map.h"
#include "shmem/setup.h"
#include "shmem/worker_queue.h"

static shmem_request_hook_type next_shmem_request_hook;
static shmem_startup_hook_type next_shmem_startup_hook;

static void
request_shmem(void)
{
	if (next_shmem_request_hook != NULL)
		next_shmem_request_hook();

	pool_shmem_request();
	RequestAddinShmemSpace(counters_shmem_size());
	RequestAddinShmemSpace(journal_shmem_size());
	RequestAddinShmemSpace(worker_queue_shmem_size());
	RequestAddinShmemSpace(recent_buffers_shmem_size());
	registry_shmem_request();
	partition_set_shmem_request();
	replay_map_shmem_request();
}

static void
start_shmem(void)
{
	if (next_shmem_startup_hook != NULL)
		next_shmem_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	pool_shmem_init();
	counters_shmem_init();
	journal_shmem_init();
	worker_queue_shmem_init();
	recent_buffers_shmem_init();
	registry_shmem_init();
	partition_set_shmem_init();
	replay_map_shmem_init();
	LWLockRelease(AddinShmemInitLock);

	if (!IsUnderPostmaster)
		persist_start();
}

/* Installs the hooks.  To be called while the library is being preloaded. */
void
shmem_setup_init(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	next_shmem_request_hook = shmem_request_hook;
	shmem_request_hook = request_shmem;
	next_shmem_startup_hook = shmem_startup_hook;
	shmem_startup_hook = start_shmem;
}
