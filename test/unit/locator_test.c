/*
 * locator_test.c
 *		A locator names every partition that has a key, and few others.
 */
#include "support.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bloom/locator.h"

#define KEYS UINT64_C(200000)
#define THREADS 4

/* Only its seed is used. */
static const Bloom hasher = {.seed = 20270102};

/* Gives the slot of the partition that holds the nth key. */
typedef uint32_t (*Placement)(uint64_t nth, uint32_t partitions);

/* A partition's table, types, TOAST table and indexes take several OIDs. */
static uint32_t
slot_of_partition(uint32_t partition)
{
	return locator_slot(16384 + 8 * partition);
}

static uint32_t
evenly(uint64_t nth, uint32_t partitions)
{
	return slot_of_partition(nth % partitions);
}

static uint32_t
mostly_in_one(uint64_t nth, uint32_t partitions)
{
	return evenly(nth % 10 == 0 ? nth / 10 : 0, partitions);
}

/* The memory behind a locator, which ends at a guard */
static Bloom
memory_of(const Locator *locator)
{
	return (Bloom){locator->words,
				   {locator_bytes(locator->size) / BLOOM_BLOCK_BYTES, 1},
				   0};
}

static Locator
create_locator(LocatorSize size)
{
	Locator locator = {NULL, size};

	locator.words = create_filter(memory_of(&locator).size, 0).words;
	return locator;
}

static void
destroy_locator(const Locator *locator)
{
	Bloom memory = memory_of(locator);

	destroy_filter(&memory);
}

static bool
same_words(const Locator *a, const Locator *b)
{
	return memcmp(a->words, b->words, locator_bytes(a->size)) == 0;
}

static uint64_t
nth_entry(uint64_t nth, uint32_t partitions, Placement place)
{
	return locator_entry(numbered_name(&hasher, nth), place(nth, partitions));
}

static Locator
filled_locator(LocatorSize size, uint32_t partitions, Placement place)
{
	Locator locator = create_locator(size);

	for (uint64_t nth = 0; nth < KEYS; nth++)
		locator_add(&locator, nth_entry(nth, partitions, place));
	return locator;
}

/* The share of slots that pass by chance, over a Poisson number of keys */
static double
expected_rate(LocatorSize size)
{
	double load = (double) KEYS / (double) size.blocks;
	double rate = 0;

	for (int keys = 0; keys < 3 * load; keys++)
		rate += exp(keys * log(load) - load - lgamma(keys + 1)) *
				pow(1 - exp(-(keys + 1.0) * size.hashes / LOCATOR_SLOTS),
					size.hashes);
	return rate;
}

/* Returns how many partitions are wrongly named for the average key. */
static double
follows_formula(LocatorSize size, uint32_t partitions, Placement place,
				const char *label)
{
	Locator locator = filled_locator(size, partitions, place);
	double expected = (partitions - 1) * expected_rate(size);
	LocatorSlots used = {{0}};
	uint64_t missed = 0;
	uint64_t named = 0;
	double wrong;

	for (uint32_t i = 0; i < partitions; i++)
		used.words[slot_of_partition(i) / 64] |= UINT64_C(1)
												 << slot_of_partition(i) % 64;
	for (uint64_t nth = 0; nth < KEYS; nth++)
	{
		LocatorSlots slots;

		locator_find(&locator, numbered_name(&hasher, nth), &slots);
		missed += !locator_slots_contain(&slots, place(nth, partitions));
		for (size_t i = 0; i < lengthof(slots.words); i++)
			named += __builtin_popcountll(slots.words[i] & used.words[i]);
	}
	wrong = (double) named / KEYS - 1;
	check(missed == 0, "no key's partition is missed among %u %s", partitions,
		  label);
	check(fabs(wrong - expected) <= expected / 10,
		  "%u hashes name %.3f others; the formula gives %.3f", size.hashes,
		  wrong, expected);
	destroy_locator(&locator);
	return wrong;
}

static void
names_few_partitions(uint32_t partitions, Placement place, const char *label)
{
	check(follows_formula(locator_size_for_partitions(KEYS, partitions),
						  partitions, place, label) < 0.2,
		  "a full locator names under 1.2 of %u %s", partitions, label);
}

static void
finds_exactly_each_slot(void)
{
	Locator locator = create_locator((LocatorSize){1, LOCATOR_MAX_HASHES});
	int wrong = 0;

	for (uint32_t slot = 0; slot < LOCATOR_SLOTS; slot++)
	{
		uint64_t hash = random_name(&hasher, slot);
		uint32_t other = (slot * 7 + 1) % LOCATOR_SLOTS;
		LocatorSlots expected = {{0}};
		LocatorSlots found;
		LocatorSlots portable;

		memset(locator.words, 0, LOCATOR_BLOCK_BYTES);
		wrong += !locator_add(&locator, locator_entry(hash, slot));
		wrong += !locator_add(&locator, locator_entry(hash, other));
		wrong += locator_add(&locator, locator_entry(hash, slot));
		expected.words[slot / 64] |= UINT64_C(1) << slot % 64;
		expected.words[other / 64] |= UINT64_C(1) << other % 64;
		locator_find(&locator, hash, &found);
		locator_find_portable(&locator, hash, &portable);
		wrong += memcmp(&found, &expected, sizeof(found)) != 0;
		wrong += memcmp(&portable, &expected, sizeof(found)) != 0;
	}
	check(wrong == 0, "a key in two partitions is found in just those");
	destroy_locator(&locator);
}

/* Otherwise a Bloom filter's false positives would be sent to partitions. */
static void
is_independent_of_filter(void)
{
	Bloom bloom = create_filter(bloom_size_for_rate(KEYS, 0.1), hasher.seed);
	Locator locator =
		filled_locator(locator_size_for_partitions(KEYS, 1), 1, evenly);
	double named[2] = {0, 0};
	double asked[2] = {0, 0};

	add_names(&bloom, numbered_name, 0, KEYS);
	for (uint64_t nth = KEYS; nth < KEYS + 2 * MILLION; nth++)
	{
		uint64_t hash = numbered_name(&hasher, nth);
		bool lacks = bloom_lacks(&bloom, hash);
		LocatorSlots slots;

		locator_find(&locator, hash, &slots);
		asked[lacks]++;
		named[lacks] += locator_slots_contain(&slots, slot_of_partition(0));
	}
	check(
		fabs(named[0] / asked[0] / (named[1] / asked[1]) - 1) < 0.1,
		"a partition is named for %.4f of false positives, and %.4f of others",
		named[0] / asked[0], named[1] / asked[1]);
	destroy_locator(&locator);
	destroy_filter(&bloom);
}

static void
bulk_sets_same_bits(void)
{
	LocatorSize size = locator_size_for_partitions(KEYS, 1000);
	Locator singly = filled_locator(size, 1000, evenly);
	Locator batched = create_locator(size);
	Locator ranged = create_locator(size);
	uint64_t *entries = malloc(KEYS * sizeof(uint64_t));
	uint64_t *scratch = malloc(LOCATOR_RANGE_BLOCKS * LOCATOR_BLOCK_BYTES);
	uint64_t range = 0;

	for (; range * LOCATOR_RANGE_BLOCKS < size.blocks; range++)
	{
		size_t count = 0;

		for (uint64_t nth = 0; nth < KEYS; nth++)
		{
			entries[count] = nth_entry(nth, 1000, evenly);
			count += locator_block_number(&ranged, entries[count]) /
						 LOCATOR_RANGE_BLOCKS ==
					 range;
		}
		locator_add_batch(&batched, entries, count);
		locator_add_range(&ranged, range, entries, count / 2, scratch);
		locator_add_range(&ranged, range, entries + count / 2,
						  count - count / 2, scratch);
	}
	check(same_words(&singly, &batched), "batches set the same bits");
	check(range > 1 && same_words(&singly, &ranged),
		  "ranges set the same bits");
	free(scratch);
	free(entries);
	destroy_locator(&singly);
	destroy_locator(&batched);
	destroy_locator(&ranged);
}

typedef struct Writer
{
	pthread_t thread;
	const Locator *locator;
	uint64_t first;
} Writer;

static void *
write_share(void *arg)
{
	const Writer *writer = arg;

	for (uint64_t nth = writer->first; nth < KEYS; nth += THREADS)
		locator_add(writer->locator, nth_entry(nth, 100, evenly));
	return NULL;
}

static void
concurrent_writers_lose_nothing(void)
{
	LocatorSize size = locator_size_for_partitions(KEYS, 100);
	Locator alone = filled_locator(size, 100, evenly);
	Locator shared = create_locator(size);
	Writer writers[THREADS];

	for (int i = 0; i < THREADS; i++)
	{
		writers[i] = (Writer){.locator = &shared, .first = i};
		pthread_create(&writers[i].thread, NULL, write_share, &writers[i]);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(writers[i].thread, NULL);
	check(same_words(&alone, &shared), "concurrent writers lose no bit");
	destroy_locator(&alone);
	destroy_locator(&shared);
}

static void
absent_locator_names_all(void)
{
	LocatorSlots slots = {{0}};
	int named = 0;

	locator_find(&(Locator){0}, 1, &slots);
	for (uint32_t slot = 0; slot < LOCATOR_SLOTS; slot++)
		named += locator_slots_contain(&slots, slot);
	check(named == LOCATOR_SLOTS, "without a locator, no slot is ruled out");
}

static void
sizes_fit(void)
{
	LocatorSize full = locator_size_for_partitions(KEYS, 1000);
	uint64_t bytes = locator_bytes(full);
	uint64_t least =
		locator_bytes(locator_size_for_hashes(KEYS, LOCATOR_MIN_HASHES));

	check(full.hashes == 13 && bytes * 8 / KEYS == 18,
		  "1,000 partitions take under 19 bits a key");
	check(locator_size_for_partitions(KEYS, 0).blocks == 0,
		  "no partitions take no memory");
	check(locator_size_for_partitions(KEYS, UINT32_MAX).hashes ==
			  LOCATOR_MAX_HASHES,
		  "the number of hashes is bounded");
	check(locator_size_within(KEYS, 1000, 2 * bytes).blocks == full.blocks &&
			  locator_size_within(KEYS, 1000, bytes - 1).hashes == 12 &&
			  locator_size_within(KEYS, 1000, least).hashes ==
				  LOCATOR_MIN_HASHES &&
			  locator_size_within(KEYS, 1000, least - 1).blocks == 0,
		  "less memory gives fewer hashes, and too little gives no locator");
}

int
main(void)
{
	names_few_partitions(10, evenly, "partitions");
	names_few_partitions(100, evenly, "partitions");
	names_few_partitions(1000, evenly, "partitions");
	names_few_partitions(4000, evenly, "partitions");
	names_few_partitions(1000, mostly_in_one, "uneven partitions");
	follows_formula(locator_size_for_hashes(KEYS, LOCATOR_MIN_HASHES), 1000,
					evenly, "partitions in little memory");

	finds_exactly_each_slot();
	is_independent_of_filter();
	bulk_sets_same_bits();
	concurrent_writers_lose_nothing();
	absent_locator_names_all();
	sizes_fit();
	return finish_checks();
}
