/*
 * sorted_names.c
 *		Prints a population as COPY rows (number, name), in byte order.
 *
 * Digits sort before every character of a stem, so sorting the stems and then
 * each stem's names gives the order without holding the population in memory.
 */
#include <inttypes.h>
#include <string.h>

#include "names.h"
#include "program.h"

typedef struct Numbered
{
	uint64_t number;
	char text[NAME_BYTES];
} Numbered;

static int
compare_text(const void *a, const void *b)
{
	return strcmp(((const Numbered *) a)->text, ((const Numbered *) b)->text);
}

static void
print_stem(const Numbered *patterns, size_t pattern_count, uint64_t population)
{
	Numbered *names = allocate(pattern_count * (population / NAME_PATTERNS + 1),
							   sizeof(Numbered));
	size_t count = 0;

	for (size_t i = 0; i < pattern_count; i++)
		for (uint64_t number = patterns[i].number; number < population;
			 number += NAME_PATTERNS)
		{
			names[count].number = number;
			name_write(names[count++].text, number, true);
		}
	qsort(names, count, sizeof(Numbered), compare_text);
	for (size_t i = 0; i < count; i++)
		printf("%" PRIu64 "\t%s\n", names[i].number, names[i].text);
	free(names);
}

int
main(int argc, char **argv)
{
	static Numbered stems[NAME_PATTERNS];
	uint64_t population;
	size_t first = 0;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: sorted_names COUNT");
	population = parse_count(argv[1]);

	for (size_t i = 0; i < NAME_PATTERNS; i++)
	{
		stems[i].number = i;
		name_write(stems[i].text, i, true);
		stems[i].text[strcspn(stems[i].text, "0123456789")] = '\0';
	}
	qsort(stems, NAME_PATTERNS, sizeof(Numbered), compare_text);

	for (size_t next = 1; next <= NAME_PATTERNS; next++)
		if (next == NAME_PATTERNS ||
			compare_text(&stems[first], &stems[next]) != 0)
		{
			print_stem(&stems[first], next - first, population);
			first = next;
		}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
