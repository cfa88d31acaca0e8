/*
 * partition_set.c
 *		Which partitions' keys each filter's bits hold.
 *
 * An entry says that some bits hold every key of a partition's index.  It is
 * made only after those keys are in the bits, and from then on the trigger or
 * WAL replay keeps it true.  Whatever could make it false gives the bits or the
 * partition a new identifier, and neither is used twice.  So an entry never has
 * to be removed for correctness, and a process may remember having found one.
 *
 * All filters share one sorted array, under one LWLock.
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "shmem/partition_set.h"

#define LOCK_NAME "username_bloom_partitions"

typedef struct Entry
{
	BitsId bits;
	HeldPartition partition;
} Entry;

typedef struct PartitionSet
{
	LWLock *lock;
	int count;
	Entry entries[MAX_PARTITIONS];
} PartitionSet;

static PartitionSet *set;

/* Requests the set's memory and lock.  Call from shmem_request_hook. */
void
partition_set_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(PartitionSet));
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

/* Creates or attaches to the set.  The caller holds AddinShmemInitLock. */
void
partition_set_shmem_init(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	set = ShmemInitStruct("username_bloom partitions", sizeof(PartitionSet),
						  &found);
	if (found)
		return;
	set->lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
	set->count = 0;
}

static int
compare_entries(const void *left, const void *right)
{
	const Entry *a = left;
	const Entry *b = right;

	if (a->bits != b->bits)
		return a->bits < b->bits ? -1 : 1;
	return (a->partition.id > b->partition.id) -
		   (a->partition.id < b->partition.id);
}

static bool
contains(Entry entry)
{
	Assert(LWLockHeldByMe(set->lock));
	return bsearch(&entry, set->entries, set->count, sizeof(Entry),
				   compare_entries) != NULL;
}

/* True if the bits hold every key of the partition. */
bool
partition_set_contains(BitsId bits, PartitionId partition)
{
	bool found;

	LWLockAcquire(set->lock, LW_SHARED);
	found = contains((Entry){bits, {.id = partition}});
	LWLockRelease(set->lock);
	return found;
}

/*
 * Records that the bits hold the partition.  Returns false if the set is full.
 */
bool
partition_set_add(BitsId bits, HeldPartition partition)
{
	Entry entry = {bits, partition};
	bool found;

	Assert(partition.id != INVALID_PARTITION_ID);
	LWLockAcquire(set->lock, LW_EXCLUSIVE);
	found = contains(entry);
	if (!found && set->count < MAX_PARTITIONS)
	{
		int at = set->count++;

		for (; at > 0 && compare_entries(&set->entries[at - 1], &entry) > 0;
			 at--)
			set->entries[at] = set->entries[at - 1];
		set->entries[at] = entry;
		found = true;
	}
	LWLockRelease(set->lock);
	return found;
}

/*
 * True if the bits hold the partition's table as it was before some change, so
 * that they may hold many names that are gone.
 */
bool
partition_set_is_outdated(BitsId bits, HeldPartition partition)
{
	bool outdated = false;

	LWLockAcquire(set->lock, LW_SHARED);
	for (const Entry *entry = set->entries; entry < set->entries + set->count;
		 entry++)
		outdated |= entry->partition.table == partition.table &&
					entry->bits == bits &&
					(entry->partition.id != partition.id ||
					 entry->partition.tuples != partition.tuples);
	LWLockRelease(set->lock);
	return outdated;
}

/* True if any filter has these bits, in use or being built. */
static bool
bits_exist(BitsId bits, List *filters)
{
	ListCell *cell;

	foreach (cell, filters)
	{
		Filter filter;

		registry_read(*(FilterId *) lfirst(cell), &filter);
		if (filter.current.seed == bits || filter.next.seed == bits)
			return true;
	}
	return false;
}

/*
 * Forgets every partition of these bits but those given, which they must hold.
 * Also removes the entries of bits that are gone.  Takes the registry's lock
 * while it holds the set's.
 */
void
partition_set_retain(BitsId bits, const HeldPartition *partitions, int count)
{
	List *filters;
	BitsId previous = bits;
	bool keep = false;
	int kept = 0;
	int added;

	LWLockAcquire(set->lock, LW_EXCLUSIVE);
	filters = registry_list(InvalidOid);
	for (int i = 0; i < set->count; i++)
	{
		Entry entry = set->entries[i];

		if (entry.bits != previous)
			keep = entry.bits != bits && bits_exist(entry.bits, filters);
		previous = entry.bits;
		if (keep)
			set->entries[kept++] = entry;
	}

	added = Min(count, MAX_PARTITIONS - kept);
	for (int i = 0; i < added; i++)
		set->entries[kept + i] = (Entry){bits, partitions[i]};
	set->count = kept + added;
	qsort(set->entries, set->count, sizeof(Entry), compare_entries);
	LWLockRelease(set->lock);
}

/* Returns a palloc'd array of the partitions that the bits hold. */
PartitionId *
partition_set_list(BitsId bits, int *count)
{
	PartitionId *partitions;

	*count = 0;
	LWLockAcquire(set->lock, LW_SHARED);
	partitions = palloc(set->count * sizeof(PartitionId));
	for (int i = 0; i < set->count; i++)
	{
		if (set->entries[i].bits == bits)
			partitions[(*count)++] = set->entries[i].partition.id;
	}
	LWLockRelease(set->lock);
	return partitions;
}

/* The number of partitions that the bits hold */
int
partition_set_count(BitsId bits)
{
	int count;

	pfree(partition_set_list(bits, &count));
	return count;
}

/* Raises the error for a build whose partitions do not fit. */
void
partition_set_report_full(void)
{
	ereport(
		ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		errmsg("a server can keep filters for at most %d partitions",
			   MAX_PARTITIONS),
		errdetail("A filter's partitions count twice while it is rebuilt."));
}
