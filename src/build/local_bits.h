/*
 * local_bits.h
 *		A worker's own copy of the bits that it is building.
 */
#ifndef LOCAL_BITS_H
#define LOCAL_BITS_H

#include "bloom/bloom.h"

typedef struct LocalBits
{
	Bloom bloom; /* its words are NULL if there is no copy */
	void *allocation;
} LocalBits;

extern LocalBits local_bits_create(Bloom shared, int64 names);
extern void local_bits_merge(const LocalBits *local, Bloom shared);
extern void local_bits_free(LocalBits *local);

#endif /* LOCAL_BITS_H */
