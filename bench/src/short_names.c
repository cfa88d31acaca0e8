/*
 * short_names.c
 *		Prints a population of short names as COPY rows, in byte order.
 */
#include "names.h"
#include "program.h"

int
main(int argc, char **argv)
{
	uint64_t population;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: short_names COUNT");
	population = parse_count(argv[1]);
	if (population > SHORT_NAMES)
		errx(EXIT_FAILURE, "there are only %llu short names", SHORT_NAMES);

	for (uint64_t number = 0; number < population; number++)
	{
		char name[NAME_BYTES];

		short_name_write(name, number, true);
		puts(name);
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
