/*
 * rate_test.c
 *		Full filters keep every name, and pass others as rarely as promised.
 */
#include "support.h"

#include <math.h>

#define PROBES (2 * MILLION)

/* Filled with the first million names of a family */
static Bloom
filled_filter(uint64_t capacity, double rate, NameFamily family)
{
	Bloom bloom = create_filter(bloom_size_for_rate(capacity, rate), capacity);

	add_names(&bloom, family, 0, MILLION);
	return bloom;
}

static double
measured_rate(const Bloom *bloom, NameFamily family)
{
	return (double) count_passed(bloom, family, MILLION, MILLION + PROBES) /
		   PROBES;
}

/*
 * Four standard deviations of the probes; 1% for how the blocks happened to
 * fill
 */
static double
sampling_error(double rate)
{
	return 4 * sqrt(rate * (1 - rate) / PROBES) + rate / 100;
}

static void
meets_target_at_capacity(double target, NameFamily family, const char *label)
{
	Bloom bloom = filled_filter(MILLION, target, family);
	double rate = measured_rate(&bloom, family);

	check(count_passed(&bloom, family, 0, MILLION) == MILLION,
		  "no false negative among a million %s at %g", label, target);
	check(rate <= target + sampling_error(target), "%s meet a target of %g: %g",
		  label, target, rate);
	destroy_filter(&bloom);
}

static void
follows_formula(uint64_t capacity)
{
	Bloom bloom = filled_filter(capacity, 0.01, random_name);
	double share = (double) MILLION / (double) capacity;
	double expected = bloom_expected_rate(bloom.size, MILLION);
	double expected_fill = 1 - exp(-(double) MILLION * bloom.size.hashes /
								   (8 * (double) bloom_bytes(bloom.size)));
	double rate = measured_rate(&bloom, random_name);
	BloomLoad load = bloom_measure(&bloom);

	check(count_passed(&bloom, random_name, 0, MILLION) == MILLION,
		  "no false negative at %g times the capacity", share);
	check(fabs(rate - expected) <= sampling_error(expected),
		  "the rate at %g times the capacity is %g; the formula gives %g",
		  share, rate, expected);
	check(fabs(load.rate - rate) <= rate / 20 + sampling_error(rate) &&
			  fabs(load.fill - expected_fill) <= 0.01,
		  "the bits tell the rate (%g) and the fill (%g)", load.rate,
		  load.fill);
	destroy_filter(&bloom);
}

static void
new_seed_clears_false_positives(void)
{
	BloomSize size = bloom_size_for_rate(MILLION / 10, 0.01);
	Bloom before = create_filter(size, 1);
	Bloom after = create_filter(size, 2);
	int passed = 0;
	int passed_again = 0;

	add_names(&before, numbered_name, 0, MILLION / 10);
	add_names(&after, numbered_name, 0, MILLION / 10);
	for (uint64_t nth = MILLION / 10; nth < MILLION / 2; nth++)
	{
		if (bloom_lacks(&before, numbered_name(&before, nth)))
			continue;
		passed++;
		passed_again += !bloom_lacks(&after, numbered_name(&after, nth));
	}
	check(passed > 1000 && passed_again < passed / 50,
		  "of %d false positives, %d outlast a new seed", passed, passed_again);
	destroy_filter(&before);
	destroy_filter(&after);
}

int
main(void)
{
	static const double targets[] = {0.5, 0.1, 0.01, 0.001, 0.0001, 0.000001};

	for (size_t i = 0; i < lengthof(targets); i++)
		meets_target_at_capacity(targets[i], random_name, "random names");
	meets_target_at_capacity(0.01, numbered_name, "look-alike names");
	meets_target_at_capacity(0.001, numbered_name, "look-alike names");
	meets_target_at_capacity(0.01, long_name, "long names");

	follows_formula(2 * MILLION);
	follows_formula(MILLION);
	follows_formula(MILLION / 2);
	follows_formula(MILLION / 4);

	new_seed_clears_false_positives();
	return finish_checks();
}
