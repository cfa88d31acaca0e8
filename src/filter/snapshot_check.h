/*
 * snapshot_check.h
 *		Whether a snapshot is older than a migration of the table it is to read.
 */
#ifndef SNAPSHOT_CHECK_H
#define SNAPSHOT_CHECK_H

#include "utils/snapshot.h"

#include "key/index_def.h"

/* What is remembered of the last snapshot that was found to be new enough */
typedef struct SnapshotCheck
{
	MemoryContext context; /* holds "running" */
	TransactionId xmax;	   /* invalid if there is none */
	List *running;		   /* the XIDs below xmax that it does not see */
} SnapshotCheck;

extern void snapshot_remember(SnapshotCheck *check, Snapshot snapshot);
extern void snapshot_remember_present(SnapshotCheck *check);
extern bool snapshot_is_known_good(const SnapshotCheck *check,
								   Snapshot snapshot);
extern bool snapshot_misses_migration(SnapshotCheck *check, const IndexDef *def,
									  Snapshot snapshot);
extern bool snapshot_misses_partition_migration(SnapshotCheck *check,
												Oid partition,
												Snapshot snapshot);

#endif /* SNAPSHOT_CHECK_H */
