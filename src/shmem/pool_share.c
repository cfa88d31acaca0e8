/*
 * pool_share.c
 *		Dividing the slots and the pool fairly among the filters.
 *
 * The result depends only on the claims, not on who holds what.  The pool is
 * given out in rounds.  The first is for the names that exist, and each later
 * one raises every filter to a higher multiple of those, as far as it wants. In
 * the round where memory runs out, each filter gets an equal amount, or less if
 * that is all it asks for.
 *
 * Nothing here touches shared memory.
 */
#include "postgres.h"

#include <math.h>

#include "shmem/pool_share.h"

/*
 * The rounds: the names; enough not to be due to grow; automatic headroom; and
 * then whatever capacity was asked for.
 */
static const double multiples[] = {1, 1.25, 2, INFINITY};

/* A share that falls short is one of this many sizes for each halving. */
#define STEPS_PER_HALVING 6

/* How many more blocks the claim asks for in a round */
static uint64
request_in_round(const Claim *claim, double multiple)
{
	double limit = multiple * (double) Max(claim->needed, claim->least);

	return (uint64) Min(limit, (double) claim->wanted) - claim->share;
}

/* The blocks that a round takes if no claim gets more than "cap" */
static uint64
cost_of_round(Claim **claims, int count, double multiple, uint64 cap)
{
	uint64 cost = 0;

	for (int i = 0; i < count; i++)
		cost += Min(request_in_round(claims[i], multiple), cap);
	return cost;
}

/* The highest cap at which a round takes no more than "left" blocks */
static uint64
affordable_cap(Claim **claims, int count, double multiple, uint64 left)
{
	uint64 low = 0;
	uint64 high = left;

	if (cost_of_round(claims, count, multiple, high) <= left)
		return high;
	while (high - low > 1)
	{
		uint64 middle = low + (high - low) / 2;

		if (cost_of_round(claims, count, multiple, middle) <= left)
			low = middle;
		else
			high = middle;
	}
	return low;
}

/*
 * Rounds a share down to one of a few fractions of the pool.  Otherwise each
 * new filter, however small, would have all that fall short rebuilt.
 */
static uint64
round_down(uint64 share, uint64 blocks)
{
	double steps;

	if (share == 0)
		return 0;
	steps = ceil(STEPS_PER_HALVING * log2((double) blocks / (double) share));
	return Min(share,
			   (uint64) ((double) blocks * exp2(-steps / STEPS_PER_HALVING)));
}

/* Sets the shares of the claims that have slots. */
static void
divide_blocks(Claim **claims, int count, uint64 blocks)
{
	uint64 left = blocks;
	bool exhausted = false;

	for (int i = 0; i < count; i++)
		claims[i]->share = 0;
	for (size_t round = 0; round < lengthof(multiples) && !exhausted; round++)
	{
		uint64 cap = affordable_cap(claims, count, multiples[round], left);

		for (int i = 0; i < count; i++)
		{
			Claim *claim = claims[i];
			uint64 request = request_in_round(claim, multiples[round]);
			uint64 share = claim->share + Min(request, cap);

			left -= share - claim->share;
			if (request > cap)
			{
				uint64 rounded = round_down(share, blocks);

				share =
					Max(Max(rounded, claim->share), Min(share, claim->least));
				exhausted = true;
			}
			claim->share = share;
		}
	}
}

static int
compare_ranks(const void *a, const void *b)
{
	const Claim *left = *(Claim *const *) a;
	const Claim *right = *(Claim *const *) b;

	if (left->rank != right->rank)
		return left->rank > right->rank ? -1 : 1;
	return (left > right) - (left < right);
}

/*
 * Sets "share" and "lacks_slot" in each claim.  A claim whose share would be of
 * no use gets none, and leaves its slot and its memory to the others.
 */
void
pool_share(Claim *claims, int count, int slots, uint64 blocks)
{
	Claim **ranked = palloc(sizeof(Claim *) * count);
	int candidates = 0;

	for (int i = 0; i < count; i++)
	{
		claims[i].share = 0;
		if (claims[i].wanted > 0 && claims[i].least <= blocks)
			ranked[candidates++] = &claims[i];
	}
	qsort(ranked, candidates, sizeof(Claim *), compare_ranks);

	for (;;)
	{
		int served = Min(candidates, slots);
		int i = 0;

		divide_blocks(ranked, served, blocks);
		while (i < served &&
			   ranked[i]->share >= Min(ranked[i]->least, ranked[i]->wanted))
			i++;
		if (i == served)
			break;
		ranked[i]->share = 0;
		candidates--;
		memmove(&ranked[i], &ranked[i + 1], sizeof(Claim *) * (candidates - i));
	}
	for (int i = slots; i < candidates; i++)
		ranked[i]->lacks_slot = true;
	pfree(ranked);
}
