/*
 * registry.h
 *		The table of filters in shared memory, and which of them are in use.
 */
#ifndef REGISTRY_H
#define REGISTRY_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "port/atomics.h"

#include "bloom/bloom.h"

#define NO_SLOT (-1)
#define FAILURE_MESSAGE_SIZE 256

/*
 * A filter is identified by its trigger, whose OID survives index replacement.
 */
typedef struct FilterId
{
	Oid database;
	Oid trigger;
} FilterId;

/*
 * The index that a filter's bits were built from.  They hold every key of that
 * index for as long as the fingerprint of its storage is the same, and its keys
 * are encoded in the same way.
 */
typedef struct FilterSource
{
	Oid index;
	bool from_replay; /* WAL replay adds the keys, not the trigger */
	uint64 fingerprint;
	uint64 encoding; /* of its keys: see IndexDef */
} FilterSource;

/* Identifies the bits of one build.  It is their seed, which is random. */
typedef uint64 BitsId;

typedef struct FilterOptions
{
	double rate;
	int64 capacity; /* 0 means automatic */
} FilterOptions;

/* What a finished build leaves behind, apart from its bits */
typedef struct BuildRecord
{
	FilterOptions options;
	int64 capacity; /* names that the bits hold at the target rate */
	int64 grow_at;	/* names at which a bigger filter is due */
	int64 names;	/* distinct keys that the scan found */
	int64 rows;		/* index entries that it found */
	TimestampTz finished_at;
	int64 duration_us;
} BuildRecord;

/* The outcome of the last worker run for a filter */
typedef enum BuildResult
{
	BUILD_RESULT_OK,
	BUILD_RESULT_LOCKED,
	BUILD_RESULT_OUT_OF_MEMORY,
	BUILD_RESULT_ERROR
} BuildResult;

/*
 * A process's handle on a filter: a private copy of the part of its slot that
 * readers and writers need.  Only src/shmem may touch the fields.
 */
typedef struct Filter
{
	FilterId id;
	int slot; /* NO_SLOT if the filter has none; then the rest is zero */
	uint64 generation; /* of the registry, when the copy was made */
	FilterSource source;
	Bloom current; /* in use for lookups; words is NULL if there are none */
	Bloom next;	   /* being built; likewise */
	uint64 journal_epoch; /* nonzero while additions are journaled */
	BuildResult build_result;
} Filter;

/* A report on a filter at one moment */
typedef struct FilterInfo
{
	Filter filter; /* a handle from the same moment */
	FilterSource source;

	bool has_bits; /* a build has finished, and was not invalidated since */
	BloomSize size;
	int64 names;		/* in those bits, deleted ones included */
	BuildRecord record; /* of the last build that finished */

	bool building;
	bool build_requested; /* by rebuild(), and not yet served */
	double progress;
	int64 builds;
	BuildResult build_result;
	char failure[FAILURE_MESSAGE_SIZE]; /* for BUILD_RESULT_ERROR */
} FilterInfo;

typedef struct RegistryUsage
{
	int filters;
	uint64 total_blocks;
	uint64 used_blocks;
	uint64 largest_gap;
} RegistryUsage;

/* NULL unless the library was preloaded */
extern pg_atomic_uint64 *registry_generation_word;

/* False if the library was not preloaded.  Then nothing else may be called. */
static inline bool
registry_exists(void)
{
	return registry_generation_word != NULL;
}

/* A counter that advances before any filter's bits are put in or out of use */
static inline uint64
registry_generation(void)
{
	Assert(registry_exists());
	return pg_atomic_read_u64(registry_generation_word);
}

/* True if bits that were built from one source serve for the other. */
static inline bool
registry_same_source(FilterSource a, FilterSource b)
{
	return a.index == b.index && a.from_replay == b.from_replay &&
		   a.fingerprint == b.fingerprint && a.encoding == b.encoding;
}

/* Reading */
extern void registry_read(FilterId id, Filter *filter);
extern FilterInfo registry_describe(FilterId id);
extern List *registry_list(Oid database);
extern uint64 registry_available_blocks(FilterId id);
extern RegistryUsage registry_usage(void);
extern uint64 registry_releases(void);
extern bool registry_watches(Oid database, Oid relation);

/* For any process */
extern bool registry_invalidate(FilterId id);
extern void registry_forget_database(Oid database);
extern void registry_request_build(FilterId id);
extern void registry_reset_lookup_counts(FilterId id);

/* For the one worker of the filter's database */
extern bool registry_assign_slot(FilterId id);
extern void registry_remove(FilterId id);
extern void registry_watch(FilterId id, List *relations);
extern void registry_set_build_result(FilterId id, BuildResult build_result,
									  const char *failure);
extern void registry_set_growth_threshold(FilterId id, int64 names);

#endif /* REGISTRY_H */
