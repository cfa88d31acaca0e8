/*
 * probe_test.c
 *		Every way to add and to probe gives the same bits and answers.
 */
#include "support.h"

#include <pthread.h>
#include <stdlib.h>

#define WRITERS 4
#define BLOCKS UINT64_C(50000)
#define TURNS_PER_BLOCK 8
#define NAMES_PER_TURN 8

/* Filled until about half of all other names pass, so both answers abound */
static void
vector_probe_equals_portable(uint32_t hashes)
{
	const uint64_t probes = 100000;
	Bloom bloom = create_filter((BloomSize){101, hashes}, hashes);
	uint64_t differences = 0;
	uint64_t lacking = 0;

	for (uint64_t nth = 0; bloom_measure(&bloom).rate < 0.5; nth += 100)
		add_names(&bloom, random_name, nth, nth + 100);
	for (uint64_t nth = 0; nth < probes; nth++)
	{
		uint64_t hash = numbered_name(&bloom, nth);
		bool lacks = bloom_lacks_portable(&bloom, hash);

		lacking += lacks;
		differences += lacks != bloom_lacks(&bloom, hash);
	}
	check(differences == 0 && lacking > probes / 4 && lacking < probes * 3 / 4,
		  "the vector probe equals the portable one with %u hashes", hashes);
	destroy_filter(&bloom);
}

static void
ranges_equal_single(size_t count)
{
	BloomSize size = bloom_size_for_rate(3 * count, 0.01);
	Bloom single = create_filter(size, 1);
	Bloom ranged = create_filter(size, 1);
	Bloom scratch = create_filter((BloomSize){BLOOM_RANGE_BLOCKS, 1}, 0);
	uint64_t *hashes = calloc(count, sizeof(uint64_t));

	add_names(&ranged, random_name, count, 2 * count);
	for (uint64_t range = 0; range * BLOOM_RANGE_BLOCKS < size.blocks; range++)
	{
		size_t found = 0;

		for (size_t i = 0; i < count; i++)
		{
			uint64_t hash = random_name(&ranged, i);

			if (bloom_block_number(&ranged, hash) / BLOOM_RANGE_BLOCKS == range)
				hashes[found++] = hash;
		}
		bloom_add_range(&ranged, range, hashes, found, scratch.words);
	}
	add_names(&single, random_name, 0, 2 * count);

	check(same_bits(&single, &ranged),
		  "adding %zu names by ranges sets their bits, and keeps the others",
		  count);
	free(hashes);
	destroy_filter(&single);
	destroy_filter(&ranged);
	destroy_filter(&scratch);
}

/* The arrays have the exact length, for AddressSanitizer to guard. */
static void
batch_equals_single(size_t count)
{
	BloomSize size = bloom_size_for_rate(count, 0.01);
	Bloom single = create_filter(size, 1);
	Bloom batch = create_filter(size, 1);
	uint64_t *hashes = calloc(count, sizeof(uint64_t));
	bool *lacks = calloc(count, sizeof(bool));
	bool same_answers = true;

	for (size_t i = 0; i < count; i++)
		hashes[i] = random_name(&batch, i);
	bloom_add_batch(&batch, hashes, count);
	add_names(&single, random_name, 0, count);

	for (size_t i = 0; i < count; i += 2)
		hashes[i] = numbered_name(&batch, i);
	bloom_lacks_batch(&batch, hashes, count, lacks);
	for (size_t i = 0; i < count; i++)
		same_answers &= lacks[i] == bloom_lacks(&single, hashes[i]);

	check(same_bits(&single, &batch) && same_answers,
		  "a batch of %zu adds and probes as single names do", count);
	free(hashes);
	free(lacks);
	destroy_filter(&single);
	destroy_filter(&batch);
}

static void
add_tells_whether_name_is_new(void)
{
	Bloom bloom = create_filter(bloom_size_for_rate(1000, 0.1), 1);
	bool truthful = true;

	for (uint64_t nth = 0; nth < 3000; nth++)
	{
		uint64_t hash = random_name(&bloom, nth);
		bool lacked = bloom_lacks(&bloom, hash);

		truthful &= bloom_add(&bloom, hash) == lacked;
		truthful &= !bloom_add(&bloom, hash);
	}
	check(truthful, "add returns true only for a name that the filter lacked");
	destroy_filter(&bloom);
}

static void
extreme_hashes_stay_in_bounds(void)
{
	Bloom bloom = create_filter((BloomSize){3, BLOOM_MAX_HASHES}, 0);

	check(bloom_add(&bloom, 0) && bloom_add(&bloom, UINT64_MAX) &&
			  !bloom_lacks(&bloom, 0) && !bloom_lacks(&bloom, UINT64_MAX),
		  "the lowest and highest hashes are kept");
	destroy_filter(&bloom);
}

/* Shared, so that the writers are in the same block at the same time */
static uint64_t next_turn;

static void *
write_turns(void *argument)
{
	const Bloom *whole = argument;
	uint64_t hashes[NAMES_PER_TURN];
	uint64_t turn;

	while ((turn = __atomic_fetch_add(&next_turn, 1, __ATOMIC_RELAXED)) <
		   BLOCKS * TURNS_PER_BLOCK)
	{
		uint64_t offset = turn / TURNS_PER_BLOCK * BLOOM_BLOCK_BYTES;
		Bloom bloom = {whole->words + offset / 8, {1, whole->size.hashes}, 0};

		for (uint64_t i = 0; i < NAMES_PER_TURN; i++)
			hashes[i] = random_name(&bloom, turn * NAMES_PER_TURN + i);
		bloom_add_batch(&bloom, hashes, NAMES_PER_TURN / 2);
		for (uint64_t i = NAMES_PER_TURN / 2; i < NAMES_PER_TURN; i++)
			bloom_add(&bloom, hashes[i]);
	}
	return NULL;
}

static void
concurrent_adds_lose_no_bits(void)
{
	Bloom together = create_filter((BloomSize){BLOCKS, 7}, 0);
	Bloom alone = create_filter(together.size, 0);
	pthread_t writers[WRITERS];

	write_turns(&alone);
	next_turn = 0;
	for (int i = 0; i < WRITERS; i++)
		if (pthread_create(&writers[i], NULL, write_turns, &together) != 0)
			abort();
	for (int i = 0; i < WRITERS; i++)
		pthread_join(writers[i], NULL);
	check(same_bits(&together, &alone) && bloom_measure(&alone).fill > 0.4,
		  "%d concurrent writers lose no bits", WRITERS);
	destroy_filter(&together);
	destroy_filter(&alone);
}

int
main(void)
{
	static const size_t counts[] = {0, 1, 2, 23, 24, 25, 49, 1000, 100000};

	for (uint32_t hashes = 1; hashes <= BLOOM_MAX_HASHES; hashes++)
		vector_probe_equals_portable(hashes);
	for (size_t i = 0; i < lengthof(counts); i++)
	{
		batch_equals_single(counts[i]);
		ranges_equal_single(counts[i]);
	}
	add_tells_whether_name_is_new();
	extreme_hashes_stay_in_bounds();
	concurrent_adds_lose_no_bits();
	return finish_checks();
}
