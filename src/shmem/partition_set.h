/*
 * partition_set.h
 *		Which partitions' keys each filter's bits hold.
 */
#ifndef PARTITION_SET_H
#define PARTITION_SET_H

#include "shmem/registry.h"

/* Stands for one physical index while it belongs to one partitioned index */
typedef uint64 PartitionId;

#define INVALID_PARTITION_ID UINT64CONST(0)

typedef struct HeldPartition
{
	PartitionId id;

	/* Only for partition_set_is_outdated(); not saved at a shutdown */
	Oid table;
	float4 tuples;
} HeldPartition;

/* Over all the filters of the server */
#define MAX_PARTITIONS 65536

extern void partition_set_shmem_request(void);
extern void partition_set_shmem_init(void);

extern bool partition_set_contains(BitsId bits, PartitionId partition);
extern bool partition_set_add(BitsId bits, HeldPartition partition);
extern bool partition_set_is_outdated(BitsId bits, HeldPartition partition);
extern void partition_set_retain(BitsId bits, const HeldPartition *partitions,
								 int count);
extern PartitionId *partition_set_list(BitsId bits, int *count);
extern int partition_set_count(BitsId bits);
extern void partition_set_report_full(void);

#endif /* PARTITION_SET_H */
