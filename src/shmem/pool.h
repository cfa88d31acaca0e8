/*
 * pool.h
 *		The shared memory that holds the filters' bits, and nothing else.
 */
#ifndef POOL_H
#define POOL_H

#include "storage/lwlock.h"

/* A contiguous range of the pool's blocks */
typedef struct Extent
{
	uint64 start;
	uint64 blocks;
} Extent;

extern LWLock *pool_allocation_lock;

extern void pool_shmem_request(void);
extern void pool_shmem_init(void);

extern uint64 pool_blocks(void);
extern uint64_t *pool_address(uint64 block);

extern Extent *pool_list_gaps(Extent *used, int count);
extern Extent pool_choose_gap(const Extent *gaps, int count, uint64 wanted);

#endif /* POOL_H */
