/*
 * claim_test.c
 *		bloom_claim() adds a name, and succeeds for at most one who adds it.
 */
#include "support.h"

#include <pthread.h>
#include <stdlib.h>

#define WRITERS 4
#define NAMES 200000

/* The filter ends up so full that both answers abound. */
static void
claim_wins_only_for_a_new_name(uint32_t hashes)
{
	const uint64_t names = 5000;
	Bloom claimed = create_filter((BloomSize){hashes, hashes}, hashes);
	Bloom added = create_filter(claimed.size, hashes);
	uint64_t wrong = 0;
	uint64_t wins = 0;

	for (uint64_t nth = 0; nth < names; nth++)
	{
		uint64_t hash = random_name(&added, nth);
		bool is_new = bloom_lacks(&added, hash);

		bloom_add(&added, hash);
		wins += is_new;
		wrong += bloom_claim(&claimed, hash) != is_new;
		wrong += bloom_claim(&claimed, hash) || !same_bits(&claimed, &added);
	}
	check(wrong == 0 && wins > 100 && wins < names - 100,
		  "with %u hashes a claim sets the name's bits, and wins if it is new",
		  hashes);
	destroy_filter(&claimed);
	destroy_filter(&added);
}

/* Each writer takes the name that is current, so that they meet at it. */
static uint64_t current_name;
static uint8_t winners[NAMES];

static void *
claim_names(void *bloom)
{
	uint64_t nth;

	while ((nth = __atomic_load_n(&current_name, __ATOMIC_RELAXED)) < NAMES)
	{
		if (bloom_claim(bloom, random_name(bloom, nth)))
			__atomic_fetch_add(&winners[nth], 1, __ATOMIC_RELAXED);
		__atomic_compare_exchange_n(&current_name, &nth, nth + 1, false,
									__ATOMIC_RELAXED, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void
no_name_is_won_twice(void)
{
	Bloom bloom = create_filter(bloom_size_for_rate(NAMES, 0.001), 0);
	pthread_t writers[WRITERS];
	uint64_t once = 0;
	uint64_t twice = 0;

	for (int i = 0; i < WRITERS; i++)
		if (pthread_create(&writers[i], NULL, claim_names, &bloom) != 0)
			abort();
	for (int i = 0; i < WRITERS; i++)
		pthread_join(writers[i], NULL);
	for (uint64_t nth = 0; nth < NAMES; nth++)
	{
		once += winners[nth] == 1;
		twice += winners[nth] > 1;
	}
	check(twice == 0 && once > 0, "of %d writers, no two win one name",
		  WRITERS);
	check(count_passed(&bloom, random_name, 0, NAMES) == NAMES,
		  "a name that writers race for is in the filter");
	destroy_filter(&bloom);
}

int
main(void)
{
	claim_wins_only_for_a_new_name(1);
	claim_wins_only_for_a_new_name(7);
	claim_wins_only_for_a_new_name(BLOOM_MAX_HASHES);
	no_name_is_won_twice();
	return finish_checks();
}
