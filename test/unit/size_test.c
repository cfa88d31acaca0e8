/*
 * size_test.c
 *		Filters are as small as promised, from no names to billions.
 */
#include "support.h"

#include <inttypes.h>
#include <math.h>

static const double rates[] = {0.5, 0.1, 0.01, 0.001, 0.0001, 0.000001};

static void
needs_at_most(uint64_t keys, double rate, double most_bits)
{
	double bits = 8 * (double) bloom_bytes(bloom_size_for_rate(keys, rate)) /
				  (double) keys;
	double classic_bits = -log2(rate) / M_LN2;

	check(bits <= most_bits && bits >= classic_bits,
		  "%" PRIu64 " names at %g take %.2f bits each, at most %.1f", keys,
		  rate, bits, most_bits);
}

static void
size_is_sufficient_and_tight(double rate)
{
	bool sufficient = true;
	bool tight = true;

	for (uint64_t keys = 1; keys <= 100000 * MILLION; keys *= 10)
	{
		BloomSize size = bloom_size_for_rate(keys, rate);
		uint64_t fewer = size.blocks - size.blocks / 1000 - 1;

		sufficient &= size.hashes >= 1 && size.hashes <= BLOOM_MAX_HASHES &&
					  bloom_expected_rate(size, keys) <= rate;
		if (fewer > 0)
			tight &= bloom_expected_rate(bloom_size_for_blocks(keys, fewer),
										 keys) > 0.97 * rate;
	}
	check(sufficient, "sizes for 1 to 100 billion names meet a rate of %g",
		  rate);
	check(tight, "sizes aim at most 3%% under a rate of %g", rate);
}

static void
fixed_memory_gets_best_hash_count(void)
{
	bool best = true;

	for (uint64_t keys = 1000; keys < MILLION; keys *= 2)
	{
		BloomSize size = bloom_size_for_blocks(keys, 1000);
		double rate = bloom_expected_rate(size, keys);

		best &= size.blocks == 1000;
		for (size.hashes = 1; size.hashes <= BLOOM_MAX_HASHES; size.hashes++)
			best &= rate <= bloom_expected_rate(size, keys);
	}
	check(best, "a fixed amount of memory gets the best number of hashes");
}

static void
overfilling_degrades_gradually(void)
{
	BloomSize size = bloom_size_for_rate(MILLION, 0.01);
	double doubled = bloom_expected_rate(size, 2 * MILLION);
	double previous = 0;
	bool rises = true;

	for (uint64_t keys = 1; keys != 0; keys *= 2)
	{
		double rate = bloom_expected_rate(size, keys);

		rises &= rate >= previous - 1e-9 && rate <= 1;
		previous = rate;
	}
	check(bloom_expected_rate(size, 0) == 0, "an empty filter passes nothing");
	check(doubled > 0.10 && doubled < 0.15,
		  "twice the capacity gives a rate of 10 to 15%%: %g", doubled);
	check(rises && previous == 1, "the rate rises with the names, up to 1");
}

static void
tiny_filters_work(double rate)
{
	bool works = true;

	for (uint64_t keys = 0; keys < 200; keys = keys * 3 / 2 + 1)
	{
		Bloom bloom = create_filter(bloom_size_for_rate(keys, rate), keys);

		works &= count_passed(&bloom, random_name, 0, 1000) == 0;
		add_names(&bloom, random_name, 0, keys);
		works &= count_passed(&bloom, random_name, 0, keys) == keys;
		works &= count_passed(&bloom, random_name, keys, keys + 10000) <=
				 (uint64_t) (10000 * (rate + sqrt(rate) / 2));
		destroy_filter(&bloom);
	}
	check(works, "filters for 0 to 200 names work at %g", rate);
}

/* 8 GiB, of which only the pages of a few thousand names are touched */
static void
names_reach_past_32_bits(void)
{
	const uint64_t names = 4000;
	Bloom bloom = create_filter((BloomSize){(UINT64_C(1) << 27) + 1, 7}, 1);
	uint64_t past_bits = 0;
	uint64_t past_bytes = 0;
	uint64_t in_place = 0;

	add_names(&bloom, numbered_name, 0, names);
	for (uint64_t nth = 0; nth < names; nth++)
	{
		__uint128_t hash = numbered_name(&bloom, nth);
		uint64_t offset =
			(uint64_t) (hash * bloom.size.blocks >> 64) * BLOOM_BLOCK_BYTES;
		Bloom block = {bloom.words + offset / 8, {1, 7}, bloom.seed};

		in_place += !bloom_lacks(&block, (uint64_t) hash);
		past_bits += offset * 8 > UINT32_MAX;
		past_bytes += offset > UINT32_MAX;
	}
	check(in_place == names && past_bits > names * 9 / 10 &&
			  past_bytes > names * 4 / 10,
		  "names lie in their blocks past 2^32 bits and 2^32 bytes");
	check(count_passed(&bloom, numbered_name, 0, 2 * names) == names,
		  "an 8 GiB filter passes its names and no others");
	destroy_filter(&bloom);
}

int
main(void)
{
	needs_at_most(MILLION, 0.01, 10.0);
	needs_at_most(MILLION, 0.001, 15.7);
	needs_at_most(10000 * MILLION, 0.01, 10.0);
	check(bloom_bytes(bloom_size_for_rate(1000 * MILLION, 0.01)) <=
			  1250 * MILLION,
		  "a billion names at 1%% take at most 1.25 GB");
	for (size_t i = 0; i < lengthof(rates); i++)
	{
		size_is_sufficient_and_tight(rates[i]);
		tiny_filters_work(rates[i]);
	}
	fixed_memory_gets_best_hash_count();
	overfilling_degrades_gradually();
	names_reach_past_32_bits();
	return finish_checks();
}
