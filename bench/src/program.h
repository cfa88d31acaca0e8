/*
 * program.h
 *		What the benchmark's stand-alone programs have in common.
 */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline uint64_t
parse_count(const char *text)
{
	char *end;
	long long count = strtoll(text, &end, 10);

	if (*end != '\0' || count <= 0)
		errx(EXIT_FAILURE, "\"%s\" is not a positive number", text);
	return (uint64_t) count;
}

static inline void *
allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (memory == NULL)
		err(EXIT_FAILURE, "cannot allocate %zu items of %zu bytes", count,
			size);
	return memory;
}

static inline double
seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

/* One line of a results file.  Round 0 is the warm-up, and is left out. */
static inline void
print_sample(const char *race, const char *contender, uint64_t round,
			 double value)
{
	if (round > 0)
		printf("%s\t%s\t%llu\t%.9g\n", race, contender,
			   (unsigned long long) round, value);
}

#endif /* PROGRAM_H */
