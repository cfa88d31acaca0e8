/*
 * bloom_size.c
 *		How big a filter must be, and how often it will be wrong.
 *
 * The textbook formula assumes that keys spread evenly over the bits.  Here
 * they fall into blocks, and crowded blocks cause most of the false positives,
 * so the rate is averaged over the Poisson distribution of keys per block.
 */
#include "bloom/bloom.h"

#include <math.h>

/*
 * With this many keys, a block's false positive rate is 1 for any hash count.
 */
#define SATURATED_LOAD 8192.0

/* Aim a little low: a key's bits are not quite independent of each other. */
#define RATE_MARGIN 0.98

/*
 * The false positive rate of one block that holds this many keys.
 *
 * That is the mean of fill^hashes, which exceeds (mean fill)^hashes by the
 * second-order term below.  Without it low rates would be missed by a tenth.
 */
static double
block_rate(double keys, uint32_t hashes)
{
	const double bits = BLOOM_BLOCK_BITS;
	double one_clear = pow(1 - 1 / bits, keys * hashes);
	double two_clear = pow(1 - 2 / bits, keys * hashes);
	double fill = 1 - one_clear;
	double variance =
		(one_clear - two_clear) / bits + two_clear - one_clear * one_clear;

	if (keys == 0)
		return 0;
	return pow(fill, hashes) *
		   exp(hashes * (hashes - 1.0) / 2 * variance / (fill * fill));
}

/*
 * The false positive rate of a filter with this mean number of keys per block
 */
static double
rate_at_load(double keys_per_block, uint32_t hashes)
{
	double spread = 10 * sqrt(keys_per_block) + 10;
	double rate = 0;

	if (keys_per_block == 0)
		return 0;
	if (keys_per_block >= SATURATED_LOAD)
		return 1;

	for (int keys = (int) fmax(0, keys_per_block - spread);
		 keys <= keys_per_block + spread; keys++)
	{
		double chance =
			exp(keys * log(keys_per_block) - keys_per_block - lgamma(keys + 1));

		rate += chance * block_rate(keys, hashes);
	}
	return fmin(rate, 1);
}

/*
 * The number of bits per key that gives the lowest false positive rate.  The
 * rate first falls and then rises with that number, so stop at the first rise.
 */
static uint32_t
best_hashes(double keys_per_block)
{
	uint32_t hashes = 1;
	double rate = rate_at_load(keys_per_block, hashes);

	for (; hashes < BLOOM_MAX_HASHES; hashes++)
	{
		double next_rate = rate_at_load(keys_per_block, hashes + 1);

		if (next_rate >= rate)
			break;
		rate = next_rate;
	}
	return hashes;
}

/* The most keys per block that give no more than this rate */
static double
highest_load(double rate)
{
	double fits = 0;
	double overflows = BLOOM_BLOCK_BITS;

	for (int step = 0; step < 24; step++)
	{
		double load = (fits + overflows) / 2;

		if (rate_at_load(load, best_hashes(load)) <= rate * RATE_MARGIN)
			fits = load;
		else
			overflows = load;
	}
	return fits;
}

/* The smallest filter that holds this many keys at no more than this rate */
BloomSize
bloom_size_for_rate(uint64_t keys, double rate)
{
	/* The search takes milliseconds, and most calls are for the same rate. */
	static double last_rate = NAN;
	static double load;
	static uint32_t hashes;

	if (rate != last_rate)
	{
		last_rate = rate;
		load = highest_load(rate);
		hashes = best_hashes(load);
	}
	return (BloomSize){(uint64_t) fmax(1, ceil((double) keys / load)), hashes};
}

/* The size with the lowest false positive rate for a fixed number of blocks */
BloomSize
bloom_size_for_blocks(uint64_t keys, uint64_t blocks)
{
	return (BloomSize){blocks, best_hashes((double) keys / (double) blocks)};
}

/* The false positive rate to expect once this many keys have been added */
double
bloom_expected_rate(BloomSize size, uint64_t keys)
{
	return rate_at_load((double) keys / (double) size.blocks, size.hashes);
}
