/*
 * pool_share.h
 *		Dividing the slots and the pool fairly among the filters.
 */
#ifndef POOL_SHARE_H
#define POOL_SHARE_H

/* What one filter asks for and gets.  Sizes are in blocks. */
typedef struct Claim
{
	int64 rank;	   /* the higher ranks get the slots */
	uint64 least;  /* any less is of no use */
	uint64 needed; /* for the names that exist, at the target rate */
	uint64 wanted; /* with headroom or a given capacity; 0 asks for nothing */

	uint64 share;
	bool lacks_slot; /* is that why its share is 0? */
} Claim;

extern void pool_share(Claim *claims, int count, int slots, uint64 blocks);

#endif /* POOL_SHARE_H */
