# A lookup in a partitioned table needs no more locks or memory than the pruned
# query that it replaces.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'autovacuum = off
		username_bloom.gate_queries = off');

my $MY_LOCKS = q{SELECT string_agg(DISTINCT relation::regclass::text, ' ')
	FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384};
my $MY_MEMORY = 'SELECT sum(used_bytes) FROM pg_backend_memory_contexts';

sub hash_bounds
{
	my ($count) = @_;
	return
	  map { "FOR VALUES WITH (MODULUS $count, REMAINDER $_)" } 0 .. $count - 1;
}

# SQL that makes <parent>_0, <parent>_1 and so on
sub partitions
{
	my ($parent, @bounds) = @_;
	return join '',
	  map { "CREATE TABLE ${parent}_$_ PARTITION OF $parent $bounds[$_];" }
	  0 .. $#bounds;
}

# The table holds user1 to user900, each in the realm of its last digit.
sub create_table
{
	my ($table, $strategy, $key, $partitions) = @_;

	$node->sql(
		qq{CREATE TABLE $table (realm int, username text COLLATE "C")
			PARTITION BY $strategy;
		$partitions
		CREATE INDEX ${table}_key ON $table ($key);
		INSERT INTO $table SELECT i % 10, 'user' || i FROM generate_series(1, 900) i}
	);
	$node->attach("${table}_key");
	return;
}

my @RANGES =
  map { "FOR VALUES FROM ('user$_') TO ('user${\ ($_ + 1)}')" } 1 .. 7;
my @REALMS = map { "FOR VALUES IN ($_)" } 0 .. 9;

create_table('hashed', 'HASH (username)',
	'username', partitions('hashed', hash_bounds(200)));
create_table('ranged', 'RANGE (username)',
	'username', partitions('ranged', 'DEFAULT', @RANGES));
create_table(
	'listed', 'LIST (realm)',
	'realm, username',
	partitions('listed', @REALMS));
create_table('lowered', 'HASH (lower(username))',
	'lower(username)', partitions('lowered', hash_bounds(8)));
my $two_levels =
  partitions('nested',
	map { "$_ PARTITION BY HASH (username)" } @REALMS[ 0, 1 ], 'DEFAULT')
  . join '', map { partitions("nested_$_", hash_bounds(4)) } 0 .. 2;
create_table('nested', 'LIST (realm)', 'realm, username', $two_levels);
create_table('half_known', 'LIST (realm)', 'username',
	$two_levels =~ s/nested/half_known/gr);

# Runs a query twice in a new session, since the first call fills its caches.
# Returns both answers, and the relations that either transaction had locked.
sub answers_and_locks
{
	my ($query) = @_;
	my @lines = split /\n/, $node->sql("BEGIN; $query; $MY_LOCKS; COMMIT;" x 2);

	return ("@lines[0, 2]", map { split ' ' } @lines[ 1, 3 ]);
}

sub locks_no_more
{
	my ($name, $lookup, $plain) = @_;
	my ($answers, @locks) = answers_and_locks("SELECT $lookup");
	my ($expected, @allowed) = answers_and_locks("SELECT $plain");
	my %extra = map { $_ => 1 } @locks;

	delete @extra{@allowed};
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($answers, $expected, "$name: the answer is that of plain SQL");
	is(join(' ', grep { defined } (sort keys %extra)[ 0 .. 4 ]),
		'', "$name: nothing is locked that plain SQL does not lock");
	return;
}

# Each has a table, the key's values before the name, the matching condition,
# a taken name and a free one.
my @CASES = (
	[ 'hash', 'hashed', '', 'username = NAME', 'user51', 'nobody' ],
	[ 'range', 'ranged', '', 'username = NAME', 'user51', 'user5x' ],
	[
		'default partition', 'ranged', '', 'username = NAME', 'user91',
		'nobody'
	],
	[
		'list', 'listed',
		'1,', 'realm = 1 AND username = NAME',
		'user51', 'user52'
	],
	[
		'expression', 'lowered', '',
		'lower(username) = lower(NAME COLLATE "C")',
		'USER51', 'Nobody'
	],
	[
		'two levels', 'nested', '1,', 'realm = 1 AND username = NAME',
		'user51', 'user52'
	],
	[
		'two levels, below a default',
		'nested', '7,', 'realm = 7 AND username = NAME',
		'user57', 'user52'
	],
	[
		'only the lower level known',
		'half_known', '', 'username = NAME',
		'user51', 'nobody'
	],);
for my $case (@CASES)
{
	my ($name, $table, $others, $condition, $taken, $free) = @{$case};
	my %exists =
	  map {
		$_ => "EXISTS (SELECT FROM $table WHERE $condition)" =~ s/NAME/'$_'/r
	  } $taken, $free;

	locks_no_more("$name, $_", "username_maybe_taken('$table', $others '$_')",
		$exists{$_})
	  for $taken, $free;
	locks_no_more(
		"$name, a batch",
		"username_maybe_taken_each('$table', $others ARRAY['$taken', '$free'])",
		"ARRAY[$exists{$taken}, $exists{$free}]");

	# With so few names in it, the filter has next to no false positives.
	locks_no_more(
		"$name, the filter alone",
		"username_bloom.might_contain('$table', $others '$free')",
		$exists{$free});
}

my $USER51 = q{EXISTS (SELECT FROM hashed WHERE username = 'user51')};
locks_no_more('the default filter', q{username_maybe_taken('user51')}, $USER51);
locks_no_more('an index as the target',
	q{username_maybe_taken('hashed_key', 'user51')}, $USER51);
locks_no_more('a computed target',
	q{username_maybe_taken((SELECT 'hashed'::regclass), 'user51')}, $USER51);
locks_no_more(
	'a key with no partition',
	q{username_maybe_taken('listed', 77, 'user51')},
	q{EXISTS (SELECT FROM listed WHERE realm = 77 AND username = 'user51')});

# Every variation of these names belongs in one partition.
locks_no_more(
	'suggestions, range',
	q{username_suggest('user5', 1, 'ranged', separators => '') ~ '^user5\d{3}$'},
	q{EXISTS (SELECT FROM ranged WHERE username = 'user599')});
locks_no_more(
	'suggestions, list',
	q{username_suggest('user', 1, 'listed', '{1}')},
	q{'user' || min(i) FROM generate_series(1, 9) i WHERE NOT EXISTS (
		SELECT FROM listed WHERE realm = 1 AND username = 'user' || i)});

# A migration alters one partition and then an earlier one.  A lookup that held
# the second while it waited for the first would deadlock with it.
my $migration = $node->session;
for my $caches (qw(empty filled))
{
	my $reader = $node->session;
	my $lookup = q{SELECT username_maybe_taken('ranged', 'user51'),
		username_maybe_taken('ranged', 'user5x'),
		username_bloom.might_contain('ranged', 'user5x')};

	$reader->query_safe($lookup) if $caches eq 'filled';
	$migration->query_safe(
		'BEGIN; ALTER TABLE ranged_2 ADD CHECK (realm < 10)');
	is( scalar $reader->query("BEGIN; SET LOCAL lock_timeout = '1s'; $lookup"),
		't|f|f',
		"a lookup passes a migration of another partition, caches $caches");
	is( scalar $migration->query(
			"SET LOCAL lock_timeout = '5s';
			 ALTER TABLE ranged_1 ADD CHECK (realm < 10); SELECT 'done'; COMMIT"),
		'done',
		"the migration passes the lookup's transaction, caches $caches");
	$reader->quit;
}

my $LOOKUP =
  q{SELECT username_maybe_taken('user51'), username_maybe_taken('nobody')};
my $PLAIN =
  "SELECT $USER51, EXISTS (SELECT FROM hashed WHERE username = 'nobody')";

# ANALYZE invalidates a partition's relcache entry only if its size has changed,
# and an open transaction learns of that when it takes a new lock.
{
	my $reader = $node->session;
	my $wrong = 0;
	my $rounds = sub {
		for (1 .. shift)
		{
			$migration->query_safe(
				'INSERT INTO hashed_0 SELECT * FROM hashed_0 LIMIT 1; ANALYZE hashed_0'
			);
			$wrong++
			  if $reader->query_safe(
				"SAVEPOINT s; LOCK pg_am IN ROW SHARE MODE; ROLLBACK TO s; RELEASE s; $LOOKUP"
			  ) ne 't|f';
		}
		return $reader->query_safe($MY_MEMORY);
	};

	$reader->query_safe("BEGIN; $MY_MEMORY");
	my $before = $rounds->(5);
	cmp_ok($rounds->(100) - $before,
		'<', 100_000, 'memory is flat in a long transaction between ANALYZEs');
	is($wrong, 0, 'and its lookups are right');
	is($reader->query_safe(q{SELECT username_bloom.might_contain('nobody')}),
		'f', 'and use the filter');
	$reader->quit;
}

# Returns the bytes that 300 nested savepoints add, each with the query in it.
sub nested_savepoints
{
	my ($query) = @_;
	my @lines = split /\n/,
	  $node->sql("$query; $MY_MEMORY; BEGIN; $MY_MEMORY;"
		  . "SAVEPOINT s; $query;" x 300
		  . "$MY_MEMORY; COMMIT");

	is(scalar(grep { $_ eq 't|f' } @lines),
		301, 'nested savepoints give the right answers');
	return $lines[-1] - $lines[2];
}
cmp_ok(
	nested_savepoints($LOOKUP),
	'<',
	nested_savepoints($PLAIN) + 100_000,
	'nested savepoints take no more memory than with plain SQL');

# A rollback to a savepoint releases locks, so the next lookup needs them again.
{
	my $reader = $node->session;
	my $lookup = q{SELECT username_maybe_taken('ranged', 'user51')};

	$reader->query_safe("BEGIN; SAVEPOINT a; SAVEPOINT b; $lookup; RELEASE b");
	like($reader->query_safe($MY_LOCKS),
		qr/\branged_5\b/, "a released savepoint keeps the partition's lock");
	is($reader->query_safe("ROLLBACK TO a; $MY_LOCKS"),
		'', 'a rollback gives it up');
	$migration->query_safe('TRUNCATE ranged_5');
	is($reader->query_safe($lookup),
		'f', 'the next lookup sees what was done to the partition meanwhile');

	$reader->query_safe('ROLLBACK TO a');
	$migration->query_safe(q{INSERT INTO ranged VALUES (1, 'user51')});
	is($reader->query_safe($lookup), 't', 'and so does the one after');
	like($reader->query_safe($MY_LOCKS),
		qr/\branged_5\b/, 'which locks the partition again');
	$reader->quit;
}
$migration->quit;

# Any new definition of a function empties a session's cache.  Here one comes
# each time that a lookup prunes, as with frequent DDL and many partitions.
$node->sql(
	q{CREATE SEQUENCE prunings MAXVALUE 100;
	CREATE FUNCTION hash_and_redefine(text, bigint) RETURNS bigint
	LANGUAGE plpgsql AS $$ BEGIN
		IF current_setting('application_name') = 'redefining' THEN
			PERFORM nextval('prunings');
			CREATE OR REPLACE FUNCTION redefined() RETURNS int RETURN 1;
			PERFORM redefined();
		END IF;
		RETURN hashtextextended($1, $2);
	END $$;
	CREATE OPERATOR CLASS redefining_ops FOR TYPE text USING hash
		AS OPERATOR 1 =, FUNCTION 2 hash_and_redefine(text, bigint)});
create_table(
	'busy', 'HASH (username redefining_ops)',
	'username', partitions('busy', hash_bounds(4)));
is( $node->sql(
		q{SET application_name = redefining;
		SELECT username_maybe_taken('busy', 'user51'),
			username_bloom.might_contain('busy', 'nobody');
		SELECT currval('prunings')}),
	"t|f\n4",
	'a lookup goes down twice at most while the cache keeps being emptied');

done_testing();
