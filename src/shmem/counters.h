/*
 * counters.h
 *		Counts of lookups and of added keys, for each filter slot.
 */
#ifndef COUNTERS_H
#define COUNTERS_H

typedef struct LookupCounts
{
	uint64 lookups;
	uint64 definitely_free;
	uint64 false_positives;
} LookupCounts;

extern Size counters_shmem_size(void);
extern void counters_shmem_init(void);

extern LookupCounts *counters_of_lookups(int slot);
extern void counters_add_name(int slot, Oid database);
extern void counters_flush(void);

extern LookupCounts counters_read_lookups(int slot);
extern void counters_reset_lookups(int slot);

extern int64 counters_read_names(int slot);
extern void counters_set_growth_threshold(int slot, int64 names);

#endif /* COUNTERS_H */
