/*
 * pool.h
 *		The shared memory that holds the filters' bits, and nothing else.
 */
#ifndef POOL_H
#define POOL_H

/* A contiguous range of the pool's blocks */
typedef struct Extent
{
	uint64 start;
	uint64 blocks;
} Extent;

extern Size pool_shmem_size(void);
extern void pool_shmem_init(void);

extern uint64 pool_blocks(void);
extern uint64_t *pool_address(uint64 block);

extern Extent pool_find_gap(Extent *used, int count, uint64 wanted);

#endif /* POOL_H */
