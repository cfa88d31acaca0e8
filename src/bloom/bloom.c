/*
 * bloom.c
 *		Setting and testing a key's bits.
 *
 * The hash, read as a fraction, picks the block.  Its low 32 bits, multiplied
 * by one salt per bit, pick the bits within the block.  Saved and exported
 * filters depend on this layout: a change needs new format versions.
 */
#include "bloom/bloom.h"

#include <math.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Earlier releases have an XXH3 that gives other results. */
#if XXH_VERSION_NUMBER < 800
#error "xxHash 0.8.0 or later is required"
#endif

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define BLOCK_WORDS (BLOOM_BLOCK_BYTES / sizeof(uint64_t))

/* Keeps the top 9 bits of a 32-bit product: a position within a block */
#define POSITION_SHIFT 23

/* How many keys ahead a batch prefetches */
#define PREFETCH_DISTANCE 24

#define MEASURED_BLOCKS 16384

/* The filter and the longest key that bloom_signature() uses */
#define SIGNATURE_BLOCKS 13
#define SIGNATURE_KEY_BYTES 2100

/* The first 32 bits of the fractions of the primes' square roots, made odd */
static const uint32_t salts[BLOOM_MAX_HASHES] = {
	0x6a09e667, 0xbb67ae85, 0x3c6ef373, 0xa54ff53b, 0x510e527f, 0x9b05688d,
	0x1f83d9ab, 0x5be0cd19, 0xcbbb9d5d, 0x629a292b, 0x9159015b, 0x152fecd9,
	0x67332667, 0x8eb44a87, 0xdb0c2e0d, 0x47b5481d, 0xae5f9157, 0xcf6c85d3,
	0x2f73477d, 0x6d1826cb, 0x8b43d457, 0xe360b597, 0x1c456003, 0x6f196331};

/*
 * Hashes a key with the filter's seed.  The other functions take this hash.
 *
 * Keys are short, so XXH3's internal calls would be much of its cost: "flatten"
 * inlines them.
 */
__attribute__((flatten)) uint64_t
bloom_hash(const Bloom *bloom, const void *key, size_t length)
{
	return XXH3_64bits_withSeed(key, length, bloom->seed);
}

static inline uint64_t *
block_of(const Bloom *bloom, uint64_t hash)
{
	return bloom->words + bloom_block_number(bloom, hash) * BLOCK_WORDS;
}

static inline uint32_t
position_of(uint64_t hash, uint32_t nth)
{
	return ((uint32_t) hash * salts[nth]) >> POSITION_SHIFT;
}

/* Starts loading the key's block into the CPU cache. */
void
bloom_prefetch(const Bloom *bloom, uint64_t hash)
{
	__builtin_prefetch(block_of(bloom, hash));
}

/*
 * Like bloom_lacks(), without vector instructions.  The loop has no early exit,
 * because a mispredicted branch costs more than testing the remaining bits.
 */
bool
bloom_lacks_portable(const Bloom *bloom, uint64_t hash)
{
	const uint64_t *block = block_of(bloom, hash);
	uint64_t all_set = 1;

	for (uint32_t i = 0; i < bloom->size.hashes; i++)
	{
		uint32_t position = position_of(hash, i);

		all_set &= __atomic_load_n(&block[position / 64], __ATOMIC_RELAXED) >>
				   (position % 64);
	}
	return !all_set;
}

#ifdef __x86_64__
/*
 * Tests eight bits at a time.  The loads need not be atomic: however they are
 * torn, a bit that was set before them is seen.
 */
__attribute__((target("avx2"))) static bool
lacks_avx2(const Bloom *bloom, uint64_t hash)
{
	const __m256i *block = (const __m256i *) block_of(bloom, hash);
	__m256i low_half = _mm256_load_si256(block);
	__m256i high_half = _mm256_load_si256(block + 1);
	uint32_t set = 0;

	for (uint32_t i = 0; i < bloom->size.hashes; i += 8)
	{
		/*
		 * From its highest bit down, a product selects the half of the block (1
		 * bit), the 32-bit lane (3 bits) and the bit in it (5 bits).
		 */
		__m256i product =
			_mm256_mullo_epi32(_mm256_set1_epi32((int) hash),
							   _mm256_loadu_si256((const __m256i *) &salts[i]));
		__m256i lane = _mm256_srli_epi32(product, POSITION_SHIFT + 5);
		__m256 word = _mm256_blendv_ps(
			_mm256_castsi256_ps(_mm256_permutevar8x32_epi32(low_half, lane)),
			_mm256_castsi256_ps(_mm256_permutevar8x32_epi32(high_half, lane)),
			_mm256_castsi256_ps(product));
		__m256i to_sign = _mm256_andnot_si256(
			_mm256_srli_epi32(product, POSITION_SHIFT), _mm256_set1_epi32(31));
		__m256i signs = _mm256_sllv_epi32(_mm256_castps_si256(word), to_sign);

		set |= (uint32_t) _mm256_movemask_ps(_mm256_castsi256_ps(signs)) << i;
	}
	return (~set & ((1U << bloom->size.hashes) - 1)) != 0;
}
#endif

/* True if the key was certainly never added; false if it may have been. */
bool
bloom_lacks(const Bloom *bloom, uint64_t hash)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return lacks_avx2(bloom, hash);
#endif
	return bloom_lacks_portable(bloom, hash);
}

static inline void
set_bits(const Bloom *bloom, uint64_t hash)
{
	uint64_t *block = block_of(bloom, hash);

	for (uint32_t i = 0; i < bloom->size.hashes; i++)
	{
		uint32_t position = position_of(hash, i);

		__atomic_fetch_or(&block[position / 64], UINT64_C(1) << (position % 64),
						  __ATOMIC_RELAXED);
	}
}

/* Adds a key.  Returns true if that set a bit, which proves the key is new. */
bool
bloom_add(const Bloom *bloom, uint64_t hash)
{
	if (!bloom_lacks(bloom, hash))
		return false;
	set_bits(bloom, hash);
	return true;
}

/*
 * Adds a key, and returns true only if no other process has added it, or will
 * return true for it.  Whoever else adds it will then see every write that we
 * made before this call.
 *
 * To have set a new bit is not enough, since two processes can each set some.
 * So all words are read before any is written, and each bit that was clear must
 * be set by us.  For two to succeed, each would have to read after the other's
 * write.
 */
bool
bloom_claim(const Bloom *bloom, uint64_t hash)
{
	uint64_t *block = block_of(bloom, hash);
	uint64_t clear[BLOCK_WORDS] = {0};
	bool any_clear = false;
	bool all_ours = true;

	for (uint32_t i = 0; i < bloom->size.hashes; i++)
	{
		uint32_t position = position_of(hash, i);

		clear[position / 64] |=
			(UINT64_C(1) << (position % 64)) &
			~__atomic_load_n(&block[position / 64], __ATOMIC_SEQ_CST);
	}
	for (size_t i = 0; i < BLOCK_WORDS; i++)
	{
		if (clear[i] == 0)
			continue;
		any_clear = true;
		all_ours &= (__atomic_fetch_or(&block[i], clear[i], __ATOMIC_SEQ_CST) &
					 clear[i]) == 0;
	}
	return any_clear && all_ours;
}

/* Adds many keys, prefetching their blocks. */
void
bloom_add_batch(const Bloom *bloom, const uint64_t *hashes, size_t count)
{
	for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++)
	{
		if (i < count)
			bloom_prefetch(bloom, hashes[i]);
		if (i >= PREFETCH_DISTANCE)
			set_bits(bloom, hashes[i - PREFETCH_DISTANCE]);
	}
}

#ifdef __x86_64__
/*
 * Sets the keys' bits in a copy of their range.  Each 32-bit lane shifts a 1 by
 * the position less the lane's first, which gives 0 in all lanes but one.
 */
__attribute__((target("avx2"))) static void
fill_range_avx2(Bloom bloom, const uint64_t *hashes, size_t count,
				uint64_t *copy)
{
	__m256i low_starts = _mm256_setr_epi32(0, 32, 64, 96, 128, 160, 192, 224);
	__m256i high_starts = _mm256_add_epi32(low_starts, _mm256_set1_epi32(256));
	__m256i one = _mm256_set1_epi32(1);

	for (size_t i = 0; i < count; i++)
	{
		uint64_t hash = hashes[i];
		__m256i *block =
			(__m256i *) (copy + bloom_block_number(&bloom, hash) %
									BLOOM_RANGE_BLOCKS * BLOCK_WORDS);
		__m256i low_half = _mm256_setzero_si256();
		__m256i high_half = _mm256_setzero_si256();

		for (uint32_t nth = 0; nth < bloom.size.hashes; nth++)
		{
			__m256i position = _mm256_set1_epi32((int) position_of(hash, nth));

			low_half |=
				_mm256_sllv_epi32(one, _mm256_sub_epi32(position, low_starts));
			high_half |=
				_mm256_sllv_epi32(one, _mm256_sub_epi32(position, high_starts));
		}
		block[0] |= low_half;
		block[1] |= high_half;
	}
}
#endif

/* Like fill_range_avx2(), without vector instructions */
static void
fill_range_portable(Bloom bloom, const uint64_t *hashes, size_t count,
					uint64_t *copy)
{
	for (size_t i = 0; i < count; i++)
	{
		uint64_t hash = hashes[i];
		uint64_t *block = copy + bloom_block_number(&bloom, hash) %
									 BLOOM_RANGE_BLOCKS * BLOCK_WORDS;

		for (uint32_t nth = 0; nth < bloom.size.hashes; nth++)
		{
			uint32_t position = position_of(hash, nth);

			block[position / 64] |= UINT64_C(1) << (position % 64);
		}
	}
}

/* Sets the bits of "scratch" in words that others may be writing too. */
void
bloom_merge_words(uint64_t *words, const uint64_t *scratch, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		if (scratch[i] != 0)
			__atomic_fetch_or(&words[i], scratch[i], __ATOMIC_RELAXED);
	}
}

/*
 * Adds many keys whose blocks all lie in one range of BLOOM_RANGE_BLOCKS. Their
 * bits are first set in "scratch", which has that size and is aligned to a
 * block.  So it takes one atomic operation for each word, not for each bit.
 */
void
bloom_add_range(const Bloom *bloom, uint64_t range, const uint64_t *hashes,
				size_t count, uint64_t *scratch)
{
	uint64_t first = range * BLOOM_RANGE_BLOCKS;
	uint64_t left = bloom->size.blocks - first;
	size_t word_count =
		(left < BLOOM_RANGE_BLOCKS ? left : BLOOM_RANGE_BLOCKS) * BLOCK_WORDS;
	uint64_t *words = bloom->words + first * BLOCK_WORDS;
	size_t filled = 0;

	memset(scratch, 0, word_count * sizeof(uint64_t));
#ifdef __x86_64__
	/* The last few go the portable way, so that it is tested on every CPU. */
	if (__builtin_cpu_supports("avx2"))
	{
		filled = count - count % 8;
		fill_range_avx2(*bloom, hashes, filled, scratch);
	}
#endif
	fill_range_portable(*bloom, hashes + filled, count - filled, scratch);
	bloom_merge_words(words, scratch, word_count);
}

/* The loop of bloom_lacks_batch(), inlined once for each "probe" function */
static inline __attribute__((always_inline)) void
probe_batch(const Bloom *bloom, const uint64_t *hashes, size_t count,
			bool *lacks, bool (*probe)(const Bloom *, uint64_t))
{
	for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++)
	{
		if (i < count)
			bloom_prefetch(bloom, hashes[i]);
		if (i >= PREFETCH_DISTANCE)
			lacks[i - PREFETCH_DISTANCE] =
				probe(bloom, hashes[i - PREFETCH_DISTANCE]);
	}
}

#ifdef __x86_64__
/*
 * Everything is inlined here: the fewer instructions the loop has, the more of
 * its cache misses the CPU can overlap.
 */
__attribute__((target("avx2"), flatten)) static void
lacks_batch_avx2(Bloom bloom, const uint64_t *hashes, size_t count, bool *lacks)
{
	probe_batch(&bloom, hashes, count, lacks, lacks_avx2);
}
#endif

/* Sets lacks[i] to bloom_lacks() of hashes[i], prefetching the blocks. */
void
bloom_lacks_batch(const Bloom *bloom, const uint64_t *hashes, size_t count,
				  bool *lacks)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
	{
		lacks_batch_avx2(*bloom, hashes, count, lacks);
		return;
	}
#endif
	probe_batch(bloom, hashes, count, lacks, bloom_lacks_portable);
}

/*
 * Estimates the share of set bits and the false positive rate, from at most
 * MEASURED_BLOCKS blocks.  Keys fall into blocks at random, so the first blocks
 * are a fair sample.
 */
BloomLoad
bloom_measure(const Bloom *bloom)
{
	uint64_t blocks = bloom->size.blocks < MEASURED_BLOCKS ? bloom->size.blocks
														   : MEASURED_BLOCKS;
	BloomLoad load = {0, 0};

	for (uint64_t block = 0; block < blocks; block++)
	{
		const uint64_t *words = bloom->words + block * BLOCK_WORDS;
		double fill = 0;

		for (size_t i = 0; i < BLOCK_WORDS; i++)
			fill += __builtin_popcountll(
				__atomic_load_n(&words[i], __ATOMIC_RELAXED));
		fill /= BLOOM_BLOCK_BITS;
		load.fill += fill;
		load.rate += pow(fill, bloom->size.hashes);
	}
	load.fill /= (double) blocks;
	load.rate /= (double) blocks;
	return load;
}

/*
 * A digest of the bits that this build sets for some fixed keys.  Bits written
 * by a build with another signature cannot be read by this one.
 */
uint64_t
bloom_signature(void)
{
	/* Both ends of each range of lengths for which XXH3 has separate code */
	static const size_t lengths[] = {
		0,	 1,	  3,   4,	8,	  9,	16,
		17,	 32,  33,  64,	65,	  96,	97,
		128, 129, 240, 241, 1024, 1025, SIGNATURE_KEY_BYTES};

	/* It has separate code for the seed 0, too. */
	static const uint64_t seeds[] = {0, UINT64_C(0x0123456789abcdef)};
	uint64_t words[SIGNATURE_BLOCKS * BLOCK_WORDS] = {0};
	Bloom bloom = {words, {SIGNATURE_BLOCKS, BLOOM_MAX_HASHES}, 0};
	unsigned char key[SIGNATURE_KEY_BYTES];

	for (size_t i = 0; i < sizeof(key); i++)
		key[i] = (unsigned char) (i % 251 + 1);
	for (size_t i = 0; i < sizeof(seeds) / sizeof(seeds[0]); i++)
	{
		bloom.seed = seeds[i];
		for (size_t j = 0; j < sizeof(lengths) / sizeof(lengths[0]); j++)
			set_bits(&bloom, bloom_hash(&bloom, key, lengths[j]));
	}
	return bloom_hash(&bloom, words, sizeof(words));
}
