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
#include "bloom/locator.h"

#define NO_SLOT (-1)
#define FAILURE_MESSAGE_SIZE 256

/* A rebuild for less extra room than this is not worth its cost. */
#define WORTHWHILE_GAIN 1.1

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

/* The memory of one build: a Bloom filter, and right after it any locator */
typedef struct FilterBits
{
	Bloom bloom;
	Locator locator; /* words is NULL if there is none */
} FilterBits;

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
	BUILD_RESULT_NO_SLOT,
	BUILD_RESULT_OUT_OF_MEMORY,
	BUILD_RESULT_MEMORY_IN_USE, /* until another filter's build ends */
	BUILD_RESULT_PAUSED,		/* see BuildPace */
	BUILD_RESULT_UNUSABLE,		/* for a reason that lookups may not see */
	BUILD_RESULT_ERROR
} BuildResult;

#define MAX_CHANGED_RELATIONS 64

/* The relations that have changed since a worker last inspected a filter */
typedef struct ChangedRelations
{
	bool all; /* there were too many, or it is not known which */
	int count;
	Oid relations[MAX_CHANGED_RELATIONS];
} ChangedRelations;

/* What a usable filter asks of the pool */
typedef struct FilterDemand
{
	int64 names;			/* superseded by the live count while it has bits */
	int64 fewest_names;		/* allowing for the error of a sample */
	double blocks_per_name; /* at the target rate */
	double least_blocks_per_name; /* at the worst rate that is of use */
	uint64 wanted_blocks;		  /* with headroom, or for the given capacity */
	int64 capacity;	 /* the names that it wants room for, also in a locator */
	bool wants_more; /* it would be rebuilt to get more than it has */
} FilterDemand;

/* What policy.c remembers to keep a filter from being rebuilt in a loop */
typedef struct BuildPace
{
	int repeats;			  /* builds in quick succession */
	TimestampTz paused_until; /* no build that nobody asked for starts sooner */
	TimestampTz repeat_until; /* a build that starts sooner is a repeat */
} BuildPace;

/*
 * A process's handle on a filter: a private copy of the part of its entry that
 * readers and writers need.  Only src/shmem may touch the fields.
 */
typedef struct Filter
{
	FilterId id;
	int slot;		   /* NO_SLOT if the filter has none; then it has no bits */
	uint64 generation; /* of the registry, when the copy was made */
	FilterSource source;
	Bloom current; /* in use for lookups; words is NULL if there are none */
	Bloom next;	   /* being built; likewise */
	Locator current_locator; /* words is NULL if "current" has none */
	Locator next_locator;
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
	LocatorSize locator_size;
	int64 names;		/* in those bits, deleted ones included */
	BuildRecord record; /* of the last build that finished */

	FilterDemand demand;
	int partitions; /* that a locator is wanted for; 0 if none is */
	BuildPace pace;

	bool due; /* for an inspection by a worker */
	bool building;
	bool build_requested; /* by rebuild(), and not yet served */
	double progress;
	int64 builds;
	BuildResult build_result;
	char failure[FAILURE_MESSAGE_SIZE]; /* for BUILD_RESULT_ERROR */
} FilterInfo;

/* A filter of any database, as a worker last saw it */
typedef struct FilterSummary
{
	Oid database;
	NameData schema_name;
	NameData index_name;
	bool has_bits;
	bool bypassed;
	uint64 wanted_blocks;
	uint64 held_blocks;
} FilterSummary;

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
registry_same_source(const FilterSource *a, const FilterSource *b)
{
	return a->index == b->index && a->from_replay == b->from_replay &&
		   a->fingerprint == b->fingerprint && a->encoding == b->encoding;
}

/* The memory of a filter with a Bloom filter and a locator of these sizes */
static inline uint64
filter_bytes(BloomSize bloom, LocatorSize locator)
{
	return bloom_bytes(bloom) + locator_bytes(locator);
}

/* Reading */
extern void registry_read(FilterId id, Filter *filter);
extern FilterInfo registry_describe(FilterId id);
extern List *registry_list(Oid database);
extern uint64 registry_available_blocks(FilterId id);
extern bool registry_can_improve_locator(FilterId id);
extern RegistryUsage registry_usage(void);
extern List *registry_summarize(void);
extern int registry_count_builds(Oid database);
extern bool registry_has_database(Oid database);

/* For any process */
extern bool registry_invalidate(FilterId id);
extern void registry_forget_database(Oid database);
extern void registry_request_inspection(FilterId id);
extern void registry_request_full_inspection(FilterId id);
extern void registry_note_new_filters(Oid database);
extern void registry_note_relation(FilterId id, Oid relation);
extern void registry_request_build(FilterId id);
extern void registry_end_pause(FilterId id);
extern bool registry_note_change(Oid database, Oid relation);
extern void registry_reset_lookup_counts(FilterId id);

/* For the launcher */
extern void registry_note_unknown_changes(void);
extern List *registry_due_databases(void);
extern List *registry_wake_waiting(void);

/* For the one worker of the filter's database */
extern bool registry_knows_all_filters(Oid database);
extern void registry_remove(FilterId id);
extern ChangedRelations registry_begin_inspection(FilterId id);
extern void registry_set_names(FilterId id, const char *schema,
							   const char *index);
extern List *registry_watch(FilterId id, List *relations, bool replace);
extern BuildResult registry_set_demand(FilterId id, FilterDemand demand);
extern void registry_set_partitions(FilterId id, int partitions);
extern void registry_withdraw_demand(FilterId id);
extern void registry_correct_count(FilterId id, int64 difference);
extern void registry_set_pace(FilterId id, BuildPace pace);
extern bool registry_set_bypassed(FilterId id, bool bypassed);
extern void registry_set_growth_threshold(FilterId id, int64 names);
extern void registry_end_inspection(FilterId id, BuildResult build_result,
									const char *failure,
									const ChangedRelations *changed);

#endif /* REGISTRY_H */
