/*
 * support.h
 *		TAP output, and filters and names for the core's tests.
 */
#ifndef SUPPORT_H
#define SUPPORT_H

#include "bloom/bloom.h"

#define MILLION UINT64_C(1000000)
#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

extern void check(bool passed, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Prints the plan, and returns the program's exit status. */
extern int finish_checks(void);

/* Pages cost nothing until they are touched, and a stray access faults. */
extern Bloom create_filter(BloomSize size, uint64_t seed);
extern void destroy_filter(const Bloom *bloom);
extern bool same_bits(const Bloom *a, const Bloom *b);

/* The hash of the nth name of a family; a family's names all differ. */
typedef uint64_t (*NameFamily)(const Bloom *bloom, uint64_t nth);

extern uint64_t random_name(const Bloom *bloom, uint64_t nth);
extern uint64_t numbered_name(const Bloom *bloom, uint64_t nth);
extern uint64_t long_name(const Bloom *bloom, uint64_t nth);

/* These take the names numbered from first up to, but not including, end. */
extern void add_names(const Bloom *bloom, NameFamily family, uint64_t first,
					  uint64_t end);
extern uint64_t count_passed(const Bloom *bloom, NameFamily family,
							 uint64_t first, uint64_t end);

#endif /* SUPPORT_H */
