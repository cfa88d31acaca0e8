/*
 * callers.c
 *		Many connections, each asking for one free name after another.
 *
 * Unlike pgbench it keeps its connections from one contender to the next.  A
 * new backend takes a page fault for each part of shared memory that it first
 * touches, which in a short run would count against the index.
 */
#include <libpq-fe.h>
#include <pthread.h>
#include <string.h>

#include "names.h"
#include "program.h"

#define MAX_CALLERS 64
#define TURN_SECONDS 0.4

/* Latencies are counted by the microsecond; the last bucket takes the rest. */
#define LATENCY_BUCKETS 100000

typedef struct Contender
{
	const char *name;
	const char *statement;
	bool rebuilding;
} Contender;

typedef struct Caller
{
	PGconn *connection;
	pthread_t thread;
	const char *statement;
	double deadline;
	uint64_t draw;
	uint32_t latencies[LATENCY_BUCKETS];
} Caller;

static const Contender contenders[] = {{"SELECT", "index", false},
									   {"filter", "filter", false},
									   {"rebuilding", "filter", true}};
static uint64_t population;
static Caller callers[MAX_CALLERS];
static PGconn *control;

static PGresult *
checked(PGresult *result)
{
	if (PQresultStatus(result) != PGRES_TUPLES_OK &&
		PQresultStatus(result) != PGRES_COMMAND_OK)
		errx(EXIT_FAILURE, "%s", PQresultErrorMessage(result));
	return result;
}

static void
execute(PGconn *connection, const char *sql)
{
	PQclear(checked(PQexec(connection, sql)));
}

static PGconn *
open_connection(void)
{
	PGconn *connection = PQconnectdb("");

	if (PQstatus(connection) != CONNECTION_OK)
		errx(EXIT_FAILURE, "%s", PQerrorMessage(connection));
	return connection;
}

static void
open_caller(Caller *caller, uint64_t nth)
{
	caller->connection = open_connection();
	caller->draw = nth << 40;
	execute(caller->connection,
			"PREPARE index AS SELECT true FROM users WHERE username = $1;"
			"PREPARE filter(text) AS SELECT username_maybe_taken($1)");
	execute(caller->connection, "CALL bench.map_memory('users')");
}

static void *
keep_asking(void *argument)
{
	Caller *caller = argument;
	char name[NAME_BYTES];
	const char *parameter = name;

	for (double start = seconds_now(); start < caller->deadline;)
	{
		PGresult *result;
		double end;
		size_t bucket;

		name_write(name, scramble(caller->draw++) % population, false);
		result = checked(PQexecPrepared(caller->connection, caller->statement,
										1, &parameter, NULL, NULL, 0));
		if (PQntuples(result) > 0 && *PQgetvalue(result, 0, 0) != 'f')
			errx(EXIT_FAILURE, "the free name %s was called taken", name);
		PQclear(result);

		end = seconds_now();
		bucket = (size_t) ((end - start) * 1e6) + 1;
		caller->latencies[bucket < LATENCY_BUCKETS ? bucket
												   : LATENCY_BUCKETS - 1]++;
		start = end;
	}
	return NULL;
}

/* Prints the turn's throughput and 99th percentile; returns its calls. */
static uint64_t
report_turn(const Contender *contender, size_t count, uint64_t round,
			double seconds)
{
	static uint64_t at_most[LATENCY_BUCKETS];
	uint64_t calls = 0;
	size_t percentile = 0;
	char race[64];

	for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
	{
		for (size_t i = 0; i < count; i++)
			calls += callers[i].latencies[bucket];
		at_most[bucket] = calls;
	}
	while (at_most[percentile] * 100 < calls * 99)
		percentile++;

	snprintf(race, sizeof(race), "calls %zu", count);
	print_sample(race, contender->name, round, (double) calls / seconds);
	snprintf(race, sizeof(race), "p99 %zu", count);
	print_sample(race, contender->name, round, (double) percentile / 1e6);
	return calls;
}

/*
 * Builds follow one another until the callers stop.  The wait for the last
 * build to end is no part of the turn.
 */
static uint64_t
run_turn(const Contender *contender, size_t count, uint64_t round)
{
	double start;

	for (size_t i = 0; i < count; i++)
		memset(callers[i].latencies, 0, sizeof(callers[i].latencies));

	start = seconds_now();
	for (size_t i = 0; i < count; i++)
	{
		callers[i].statement = contender->statement;
		callers[i].deadline = start + TURN_SECONDS;
		if (pthread_create(&callers[i].thread, NULL, keep_asking,
						   &callers[i]) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
	}
	while (contender->rebuilding && seconds_now() < start + TURN_SECONDS)
		execute(control, "CALL bench.rebuild('users')");
	for (size_t i = 0; i < count; i++)
		pthread_join(callers[i].thread, NULL);
	return report_turn(contender, count, round, TURN_SECONDS);
}

int
main(int argc, char **argv)
{
	const size_t entrants = sizeof(contenders) / sizeof(contenders[0]);
	uint64_t rounds;
	uint64_t filter_calls = 0;
	size_t connected = 0;
	char check[128];

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: callers POPULATION ROUNDS");
	population = parse_count(argv[1]);
	rounds = parse_count(argv[2]);
	control = open_connection();
	execute(control, "SELECT username_bloom.reset_counters('users')");

	for (size_t count = 1; count <= MAX_CALLERS; count *= 4)
	{
		for (; connected < count; connected++)
			open_caller(&callers[connected], connected);
		for (uint64_t round = 1; round <= rounds; round++)
			for (size_t turn = 0; turn < entrants; turn++)
			{
				const Contender *next = &contenders[(round + turn) % entrants];
				uint64_t calls = run_turn(next, count, round);

				if (strcmp(next->statement, "filter") == 0)
					filter_calls += calls;
			}
	}

	snprintf(check, sizeof(check),
			 "CALL bench.require_counted('users', %llu, 0)",
			 (unsigned long long) filter_calls);
	execute(control, check);
	return EXIT_SUCCESS;
}
