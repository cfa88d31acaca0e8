/*
 * registry.h
 *		Which filters exist in shared memory, and which may be trusted.
 */
#ifndef REGISTRY_H
#define REGISTRY_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "port/atomics.h"

#include "bloom/bloom.h"

#define NO_SLOT (-1)
#define FAILURE_MESSAGE_SIZE 256

/* A filter is known by its trigger, whose OID outlives the index's. */
typedef struct FilterId
{
	Oid database;
	Oid trigger;
} FilterId;

/* Bits hold every key of one index, for as long as its storage is the same. */
typedef struct FilterSource
{
	Oid index;
	bool from_replay; /* fed by WAL replay, not by the trigger */
	uint64 fingerprint;
} FilterSource;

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

/* Why the last visit did not do what it came for */
typedef enum BuildResult
{
	BUILD_RESULT_OK,
	BUILD_RESULT_LOCKED,
	BUILD_RESULT_OUT_OF_MEMORY,
	BUILD_RESULT_ERROR
} BuildResult;

/* A private copy of a slot */
typedef struct Filter
{
	FilterId id;
	int slot;		   /* NO_SLOT if the filter has none; the rest is zero */
	uint64 generation; /* of the registry, when the copy was made */
	uint64 invalidations;
	FilterSource source;

	Bloom current; /* trusted; words is NULL when there is none */
	BuildRecord record;
	int64 names_offset;	  /* turns the slot's counter into a number of names */
	uint64 journal_epoch; /* nonzero while additions are journaled */

	Bloom next; /* being built; likewise */
	double progress;
	int64 builds;
	int64 requests;
	int64 requests_served;
	BuildResult build_result;
	char failure[FAILURE_MESSAGE_SIZE];
} Filter;

typedef struct RegistryUsage
{
	int filters;
	uint64 used_blocks;
	uint64 largest_gap;
} RegistryUsage;

extern void registry_shmem_request(void);
extern void registry_shmem_init(void);

/* NULL unless the library was preloaded, and then nothing below may be used */
extern pg_atomic_uint64 *registry_generation_word;

static inline bool
registry_exists(void)
{
	return registry_generation_word != NULL;
}

static inline uint64
registry_generation(void)
{
	return pg_atomic_read_u64(registry_generation_word);
}

static inline bool
registry_same_source(FilterSource a, FilterSource b)
{
	return a.index == b.index && a.from_replay == b.from_replay &&
		   a.fingerprint == b.fingerprint;
}

/* Reading */
extern void registry_read(FilterId id, Filter *filter);
extern List *registry_list(Oid database);
extern int64 registry_names(const Filter *filter);
extern uint64 registry_available_blocks(const Filter *filter);
extern RegistryUsage registry_usage(void);
extern uint64 registry_releases(void);
extern bool registry_watches(Oid database, Oid relation);

/* For any process */
extern bool registry_invalidate(FilterId id);
extern void registry_forget_database(Oid database);
extern void registry_request_build(FilterId id);
extern void registry_start_journal(FilterId id);

/* For the one worker of the filter's database */
extern bool registry_assign_slot(FilterId id);
extern void registry_remove(FilterId id);
extern void registry_watch(FilterId id, List *relations);
extern void registry_set_source(FilterId id, FilterSource source);
extern void registry_set_build_result(FilterId id, BuildResult build_result,
									  const char *failure);
extern Bloom registry_reserve(FilterId id, uint64 wanted, uint64 least);
extern void registry_publish(FilterId id, Bloom next);
extern bool registry_note_progress(const Filter *start, double progress);
extern bool registry_trust(const Filter *start, const BuildRecord *record,
						   int64 counted);
extern void registry_abandon(FilterId id);

/* For the postmaster, at start */
extern void registry_restore(FilterId id, Bloom bits, const BuildRecord *record,
							 int64 names);

extern uint64 registry_random(void);

#endif /* REGISTRY_H */
