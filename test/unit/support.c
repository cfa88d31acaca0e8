/*
 * support.c
 *		TAP output, and filters and names for the core's tests.
 */
#include "support.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A multiple of every page size */
#define GUARD_BYTES UINT64_C(65536)

static int checks;
static int failures;

void
check(bool passed, const char *format, ...)
{
	va_list arguments;

	failures += !passed;
	printf("%s %d - ", passed ? "ok" : "not ok", ++checks);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

int
finish_checks(void)
{
	printf("1..%d\n", checks);
	return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static uint64_t
mapped_bytes(BloomSize size)
{
	return (bloom_bytes(size) + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES;
}

/* The bits end where an inaccessible guard begins. */
Bloom
create_filter(BloomSize size, uint64_t seed)
{
	uint64_t bytes = mapped_bytes(size);
	char *start = mmap(NULL, bytes + GUARD_BYTES, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED ||
		mprotect(start + bytes, GUARD_BYTES, PROT_NONE) != 0)
	{
		perror("could not map a filter");
		exit(EXIT_FAILURE);
	}
	madvise(start, bytes, MADV_NOHUGEPAGE);
	return (Bloom){(uint64_t *) (start + bytes - bloom_bytes(size)), size,
				   seed};
}

void
destroy_filter(const Bloom *bloom)
{
	char *end = (char *) bloom->words + bloom_bytes(bloom->size);
	uint64_t bytes = mapped_bytes(bloom->size);

	munmap(end - bytes, bytes + GUARD_BYTES);
}

bool
same_bits(const Bloom *a, const Bloom *b)
{
	return memcmp(a->words, b->words, bloom_bytes(a->size)) == 0;
}

/* Up to 14 letters; multiplying by an odd number keeps the numbers apart. */
uint64_t
random_name(const Bloom *bloom, uint64_t nth)
{
	char name[16];
	size_t length = 0;

	for (uint64_t rest = nth * 0x9e3779b97f4a7c15; rest > 0; rest /= 26)
		name[length++] = (char) ('a' + rest % 26);
	return bloom_hash(bloom, name, length);
}

/* user1, user2, ... */
uint64_t
numbered_name(const Bloom *bloom, uint64_t nth)
{
	char name[32];
	int length = snprintf(name, sizeof(name), "user%" PRIu64, nth);

	return bloom_hash(bloom, name, (size_t) length);
}

/* These differ only at their end, and take XXH3's path for long inputs. */
uint64_t
long_name(const Bloom *bloom, uint64_t nth)
{
	char name[300];

	memset(name, 'x', sizeof(name));
	memcpy(name + sizeof(name) - sizeof(nth), &nth, sizeof(nth));
	return bloom_hash(bloom, name, sizeof(name));
}

void
add_names(const Bloom *bloom, NameFamily family, uint64_t first, uint64_t end)
{
	for (uint64_t nth = first; nth < end; nth++)
		bloom_add(bloom, family(bloom, nth));
}

uint64_t
count_passed(const Bloom *bloom, NameFamily family, uint64_t first,
			 uint64_t end)
{
	uint64_t passed = 0;

	for (uint64_t nth = first; nth < end; nth++)
		passed += !bloom_lacks(bloom, family(bloom, nth));
	return passed;
}
