/*
 * filter_build.c
 *		Replacing a filter's bits: the order in which a build must go.
 *
 * 1. Note the filter's invalidation counter, and then check the trigger.
 * 2. Reserve memory.  No other process knows of it yet.
 * 3. Zero it, and publish it.  From then on writers add their keys to it.
 * 4. Scan the index.  A writer that missed the new bits had already inserted
 *    its index entry, which the scan finds.  So there is no writer to wait for.
 * 5. Put the new bits in use, unless the invalidation counter has changed.
 *
 * Only the one worker of the filter's database may do this.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/lwlock.h"

#include "base/pause_point.h"
#include "shmem/counters.h"
#include "shmem/filter_build.h"
#include "shmem/registry_internal.h"
#include "shmem/replay_map.h"
#include "shmem/worker_queue.h"

#define BYTES_ZEROED_AT_ONCE (UINT64CONST(64) * 1024 * 1024)

/* The filter that this process may hold a reservation for */
static FilterId filter_being_built;

/* Releases the reserved memory if the worker exits during a build. */
static void
end_at_exit(int code, Datum arg)
{
	/* Some minor versions still hold LWLocks when exit callbacks run. */
	LWLockReleaseAll();
	filter_build_end();
}

/*
 * Begins a build attempt.  The filter must have an entry.  Check its trigger
 * after this call, so that any later trigger DDL cancels the build.
 */
void
filter_build_begin(FilterBuild *build, FilterId id)
{
	static bool exit_callback_is_set;

	Assert(worker_queue_is_worker_of(id.database));
	Assert(!OidIsValid(filter_being_built.trigger));
	if (!exit_callback_is_set)
		before_shmem_exit(end_at_exit, 0);
	exit_callback_is_set = true;

	filter_being_built = id;
	*build =
		(FilterBuild){.id = id, .invalidations = registry_invalidations(id)};
}

/*
 * After a promotion, puts the bits that WAL replay kept back in use, if they
 * are for this index.  Returns whether it did.  The caller has found the
 * trigger sound, under a writer's lock on every table.
 *
 * The trigger adds keys to those bits from the first write on, so they lack a
 * key only if it was unsound at some time since the promotion.  It was not: DDL
 * on this server would have released the bits, and a prepared transaction from
 * the old primary that changed the trigger kept writers out until it ended.
 */
bool
filter_build_keep_replayed(const FilterBuild *build, FilterSource source)
{
	if (source.from_replay)
		return false;
	PAUSE_POINT("worker-keeps-replayed");
	return registry_switch_to_trigger(build->id, source);
}

/*
 * Records which index the filter is built from, and releases bits that came
 * from another.  The attempt satisfies the rebuild() calls made until now.
 */
void
filter_build_set_source(FilterBuild *build, FilterSource source)
{
	build->requests = registry_set_source(build->id, source);
}

/*
 * Reserves up to "wanted" blocks for the Bloom filter, and returns how many; 0
 * if another build holds them.  Also reserves what locator the filter may have.
 * The bits in use are released if their memory is needed.
 */
uint64
filter_build_reserve(FilterBuild *build, uint64 wanted)
{
	Assert(build->bits.bloom.words == NULL);
	build->bits = registry_reserve(build->id, wanted);
	return build->bits.bloom.size.blocks;
}

/*
 * On a standby, has WAL replay add the keys that go into these index files, a
 * list of RelFileLocator, and no others.  Does nothing on a primary.
 */
void
filter_build_follow_files(const FilterBuild *build, const KeyLayout *layout,
						  List *files)
{
	Filter filter;

	registry_read(build->id, &filter);
	if (!filter.source.from_replay)
		return;
	replay_map_set(build->id, layout, files);
	registry_outdate_handles();
}

static void
zero(uint64_t *words, uint64 bytes, void (*check_for_exit)(void))
{
	for (uint64 done = 0; done < bytes; done += BYTES_ZEROED_AT_ONCE)
	{
		check_for_exit();
		memset((char *) words + done, 0,
			   Min(BYTES_ZEROED_AT_ONCE, bytes - done));
	}
}

/*
 * Zeroes the reserved memory and has writers add their keys to it.  Returns the
 * bits, for the scan.  "files" lists the index's RelFileLocators, for WAL
 * replay.  check_for_exit is called now and then, as zeroing can take seconds.
 */
FilterBits
filter_build_publish(FilterBuild *build, uint32 hashes, const KeyLayout *layout,
					 List *files, void (*check_for_exit)(void))
{
	Bloom *bloom = &build->bits.bloom;
	Filter filter;

	Assert(hashes >= 1 && hashes <= BLOOM_MAX_HASHES);
	Assert(bloom->words != NULL && !build->published);
	bloom->size.hashes = hashes;
	bloom->seed = registry_random();
	zero(bloom->words, bloom_bytes(bloom->size), check_for_exit);
	zero(build->bits.locator.words, locator_bytes(build->bits.locator.size),
		 check_for_exit);

	PAUSE_POINT("build-publishes");
	filter_build_follow_files(build, layout, files);
	registry_publish(build->id, build->bits);
	build->published = true;

	/* Keys that are added during the scan may be counted twice. */
	registry_read(build->id, &filter);
	build->counted = counters_read_names(filter.slot);
	return build->bits;
}

/* Reports progress, from 0 to 1.  False if the filter was invalidated. */
bool
filter_build_report(const FilterBuild *build, double progress)
{
	return registry_set_progress(build->id, build->invalidations, progress);
}

/* Puts the scanned bits in use.  False if the filter was invalidated. */
bool
filter_build_finish(const FilterBuild *build, const BuildRecord *record)
{
	Assert(build->published);
	PAUSE_POINT("build-swaps");
	return registry_swap(build->id, build->invalidations, build->requests,
						 record, build->counted);
}

/* Ends this process's attempt, and releases memory that was not put in use. */
void
filter_build_end(void)
{
	registry_release_reservation(filter_being_built);
	filter_being_built = (FilterId){InvalidOid, InvalidOid};
}
