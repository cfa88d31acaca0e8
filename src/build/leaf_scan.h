/*
 * leaf_scan.h
 *		Reading every key of a B-tree from its leaf pages.
 */
#ifndef LEAF_SCAN_H
#define LEAF_SCAN_H

#include "nodes/pg_list.h"
#include "storage/bufmgr.h"
#include "utils/relcache.h"

#include "build/bulk_add.h"
#include "shmem/filter_access.h"

/* What a scan has counted, or what was estimated from a sample */
typedef struct ScanCounts
{
	int64 names; /* distinct keys, in each partition separately */
	int64 rows;
	int64 pages;
	bool estimated;
} ScanCounts;

typedef struct LeafScan
{
	KeyEncoder encoder;
	Bloom bloom;	/* only to hash with */
	BulkAdd *bulk;	/* if set, keys are added to it */
	Filter *filter; /* if set, keys are added to it as a writer adds them */
	BufferAccessStrategy strategy;
	MemoryContext context;
	MemoryContext page_context;

	ScanCounts counts; /* over all the indexes scanned */
	uint64 last_hash;  /* of the previous key in the same index */
	bool has_last_hash;

	List *resume_points;
	BlockNumber parent_to_prefetch;
	int leaves_prefetched;
} LeafScan;

extern void leaf_scan_init(LeafScan *scan, const KeyLayout *layout,
						   Bloom bloom);

extern bool leaf_scan_advance(LeafScan *scan, Relation index);
extern void leaf_scan_abandon(LeafScan *scan);
extern void leaf_scan_sample(LeafScan *scan, Relation index);

#endif /* LEAF_SCAN_H */
