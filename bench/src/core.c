/*
 * core.c
 *		Measures the filter core with no PostgreSQL around it.
 *
 * "core race KEYS ROUNDS" times it against libbloom; "core fill KEYS ROUNDS"
 * fills one filter, asks for every key again, and measures its rate.  Times
 * include hashing, but not the making of names.
 */
#include <string.h>
#include <sys/mman.h>

/* Both libraries have a bloom_add, so the Makefile renames the core's. */
#undef bloom_add
#include <bloom.h>
#define bloom_add core_bloom_add
#include "bloom/bloom.h"
#undef bloom_add

#include "names.h"
#include "program.h"

#define RATE 0.01
#define BATCH_KEYS 1000
#define READ_AHEAD 24
#define BATCHES_PER_ROUND 1000
#define ROUND_KEYS ((uint64_t) BATCH_KEYS * BATCHES_PER_ROUND)

/* The most that libbloom's int arithmetic can size at this rate */
#define LIBBLOOM_MAX_KEYS 200000000

typedef struct Batch
{
	size_t count;
	size_t lengths[BATCH_KEYS];
	char names[BATCH_KEYS][NAME_BYTES];
} Batch;

typedef struct Contender
{
	const char *name;
	size_t (*count_passed)(const Batch *batch);
} Contender;

static Bloom core;
static struct bloom baseline;

static const Batch *
make_batch(uint64_t first, uint64_t end, bool taken)
{
	static Batch batch;

	batch.count = end - first < BATCH_KEYS ? end - first : BATCH_KEYS;
	for (size_t i = 0; i < batch.count; i++)
		batch.lengths[i] = name_write(batch.names[i], first + i, taken);
	return &batch;
}

static const uint64_t *
hash_batch(const Batch *batch)
{
	static uint64_t hashes[BATCH_KEYS];

	for (size_t i = 0; i < batch->count; i++)
		hashes[i] = bloom_hash(&core, batch->names[i], batch->lengths[i]);
	return hashes;
}

static size_t
passed_singly(const Batch *batch)
{
	size_t passed = 0;

	for (size_t i = 0; i < batch->count; i++)
		passed += !bloom_lacks(
			&core, bloom_hash(&core, batch->names[i], batch->lengths[i]));
	return passed;
}

static size_t
passed_in_batch(const Batch *batch)
{
	bool lacks[BATCH_KEYS];
	size_t passed = 0;

	bloom_lacks_batch(&core, hash_batch(batch), batch->count, lacks);
	for (size_t i = 0; i < batch->count; i++)
		passed += !lacks[i];
	return passed;
}

static size_t
passed_by_libbloom(const Batch *batch)
{
	size_t passed = 0;

	for (size_t i = 0; i < batch->count; i++)
		passed += (size_t) bloom_check(&baseline, batch->names[i],
									   (int) batch->lengths[i]);
	return passed;
}

static inline const uint64_t *
random_block(uint64_t nth)
{
	uint64_t block =
		(uint64_t) (((__uint128_t) scramble(nth) * core.size.blocks) >> 64);

	return core.words + block * (BLOOM_BLOCK_BYTES / sizeof(uint64_t));
}

/* The limit of any filter of this size: one prefetched read for each key */
static size_t
read_alone(const Batch *batch)
{
	static uint64_t reads;
	const uint64_t *blocks[BATCH_KEYS];
	size_t odd = 0;

	for (size_t i = 0; i < batch->count; i++)
		blocks[i] = random_block(reads++);
	for (size_t i = 0; i < batch->count; i++)
	{
		if (i + READ_AHEAD < batch->count)
			__builtin_prefetch(blocks[i + READ_AHEAD]);
		odd += *blocks[i] & 1;
	}
	return odd;
}

static size_t
hash_alone(const Batch *batch)
{
	return hash_batch(batch)[0] & 1;
}

/* The first FILTERS of these give real answers. */
#define FILTERS 3
static const Contender contenders[] = {{"single", passed_singly},
									   {"batch", passed_in_batch},
									   {"libbloom", passed_by_libbloom},
									   {"read alone", read_alone},
									   {"hash alone", hash_alone}};

/* Ordinary pages, as libbloom gets from calloc */
static void
fill_core(uint64_t keys)
{
	core.size = bloom_size_for_rate(keys, RATE);
	core.seed = scramble(keys);
	core.words = mmap(NULL, bloom_bytes(core.size), PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (core.words == MAP_FAILED)
		err(EXIT_FAILURE, "cannot allocate the filter");
	for (uint64_t first = 0; first < keys; first += BATCH_KEYS)
	{
		const Batch *batch = make_batch(first, keys, true);

		bloom_add_batch(&core, hash_batch(batch), batch->count);
	}
}

static void
fill_libbloom(uint64_t keys)
{
	if (keys > LIBBLOOM_MAX_KEYS ||
		bloom_init(&baseline, (int) keys, RATE) != 0)
		errx(EXIT_FAILURE, "libbloom cannot hold this number of keys");
	for (uint64_t first = 0; first < keys; first += BATCH_KEYS)
	{
		const Batch *batch = make_batch(first, keys, true);

		for (size_t i = 0; i < batch->count; i++)
			bloom_add(&baseline, batch->names[i], (int) batch->lengths[i]);
	}
}

static uint64_t
count_false_negatives(const Contender *contender, uint64_t keys)
{
	uint64_t passed = 0;

	for (uint64_t first = 0; first < keys; first += BATCH_KEYS)
		passed += contender->count_passed(make_batch(first, keys, true));
	return keys - passed;
}

/* Asks for one round's absent keys, and returns how many passed. */
static uint64_t
time_round(const Contender *contender, uint64_t round, const char *time_race,
		   const char *rate_race)
{
	uint64_t end = (round + 1) * ROUND_KEYS;
	uint64_t passed = 0;
	double seconds = 0;

	for (uint64_t first = end - ROUND_KEYS; first < end; first += BATCH_KEYS)
	{
		const Batch *batch = make_batch(first, end, false);
		double start = seconds_now();

		passed += contender->count_passed(batch);
		seconds += seconds_now() - start;
	}
	print_sample(time_race, contender->name, round, seconds / ROUND_KEYS);
	print_sample(rate_race, contender->name, round,
				 (double) passed / ROUND_KEYS);
	return passed;
}

static void
race(uint64_t keys, uint64_t rounds)
{
	const size_t count = sizeof(contenders) / sizeof(contenders[0]);

	fill_core(keys);
	fill_libbloom(keys);
	for (size_t i = 0; i < FILTERS; i++)
		if (count_false_negatives(&contenders[i],
								  keys < ROUND_KEYS ? keys : ROUND_KEYS) != 0)
			errx(EXIT_FAILURE, "%s lost a key", contenders[i].name);

	for (uint64_t round = 0; round <= rounds; round++)
	{
		uint64_t passed[sizeof(contenders) / sizeof(contenders[0])];

		for (size_t turn = 0; turn < count; turn++)
		{
			size_t i = (round + turn) % count;

			passed[i] = time_round(&contenders[i], round, "core", "core rate");
		}
		if (passed[0] != passed[1])
			errx(EXIT_FAILURE, "the single and the batch probe disagree");
	}
	print_sample("core size", "single", 1, (double) bloom_bytes(core.size));
	print_sample("core size", "libbloom", 1, baseline.bytes);
}

static void
fill(uint64_t keys, uint64_t rounds)
{
	fill_core(keys);
	print_sample("billion size", "batch", 1, (double) bloom_bytes(core.size));
	print_sample("billion lost", "batch", 1,
				 (double) count_false_negatives(&contenders[1], keys));
	for (uint64_t round = 0; round <= rounds; round++)
		for (size_t turn = 0; turn < 2; turn++)
			time_round(&contenders[(round + turn) % 2], round, "billion",
					   "billion rate");
}

int
main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "race") == 0)
		race(parse_count(argv[2]), parse_count(argv[3]));
	else if (argc == 4 && strcmp(argv[1], "fill") == 0)
		fill(parse_count(argv[2]), parse_count(argv[3]));
	else
		errx(EXIT_FAILURE, "usage: core race|fill KEYS ROUNDS");
	return EXIT_SUCCESS;
}
