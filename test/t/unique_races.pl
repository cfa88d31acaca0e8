# Writers that race for a name fare as they would with a unique index: whether
# the filter knows the name or not, and without the filter.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Race;
use UsernameBloom::Unique qw(unique_users);

sub insert
{
	my ($id, $name, $email) = @_;

	return sprintf "INSERT INTO users VALUES (%d, '%s', %s)", $id,
	  $name // 'ada', $email ? "'$email'" : 'NULL';
}

sub begin
{
	my @row = @_;
	return 'BEGIN;' . insert(@row);
}

my $HAS_ADA = 'a: ' . insert(1);
my %CHANGES = (
	'a DELETE' => 'DELETE FROM users WHERE id = 1',
	'a change of name' => "UPDATE users SET username = 'bob' WHERE id = 1",
	'a heap-only UPDATE' => 'UPDATE users SET visits = visits WHERE id = 1',
	'an UPDATE that keeps the name' =>
	  'UPDATE users SET visits = 1 WHERE id = 1',
	'a move' => 'UPDATE users SET id = 201 WHERE id = 1');

# Each has a name, who waits and fails, the names that are left, and the steps.
my @races;

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	my @start = map { "$_: BEGIN ISOLATION LEVEL $level; SELECT 1" } qw(a b);
	my @both = (@start, 'a: ' . insert(1), 'b: ' . insert(101));

	push @races,
	  [ "$level: the first commits", 'b waits 23505', 'ada', @both ],
	  [ "$level: the first rolls back", 'b waits', 'ada', @both,
		'a: ROLLBACK' ],
	  [
		"$level: the first commits after the second's snapshot",
		'b 23505', 'ada', @start,
		'a: ' . insert(1) . '; COMMIT',
		'b: ' . insert(101)
	  ];
}

for my $change (sort keys %CHANGES)
{
	my @steps = ($HAS_ADA, "a: BEGIN; $CHANGES{$change}", 'b: ' . begin(101));
	my @outcome =
		$change eq 'a DELETE' ? ('b waits', 'ada')
	  : $change eq 'a change of name' ? ('b waits', 'ada bob')
	  : ('b waits 23505', 'ada');

	push @races, [ "behind $change that commits", @outcome, @steps ],
	  [
		"behind $change that rolls back",
		'b waits 23505',
		'ada', @steps, 'a: ROLLBACK'
	  ];
}

my @TWO = ('a: ' . begin(1), 'b: ' . begin(101));
my @PREPARED =
  ('a: ' . begin(1) . "; PREPARE TRANSACTION 'p'", 'b: ' . begin(101));
my $UNLESS_THERE = ' ON CONFLICT (id) DO NOTHING';

#<<<
push @races,
  [ 'SERIALIZABLE writers that have both looked', 'b waits 40001', 'ada',
	(map { "$_: BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM users WHERE username = 'ada'" } qw(a b)),
	'a: ' . insert(1), 'b: ' . insert(101) ],
  [ 'three writers', 'b waits 23505, c waits 23505', 'ada',
	@TWO, 'c: ' . begin(201) ],
  [ 'the holder updates, moves, deletes and inserts beside a waiter', 'b waits 23505', 'ada',
	@TWO, "a: $CHANGES{'an UPDATE that keeps the name'}; $CHANGES{'a move'}",
	'a: DELETE FROM users WHERE id = 201;' . insert(401) ],
  [ "a waiter's earlier row still counts", 'b waits, c waits 23505', 'ada bob',
	'a: ' . begin(1), 'b: ' . begin(102, 'bob') . ';' . insert(101),
	'c: ' . begin(201, 'bob'), 'a: ROLLBACK' ],
  [ 'a rollback to a savepoint frees the name at once', 'a waits 23505, b waits', 'ada',
	'a: BEGIN; SAVEPOINT s;' . insert(1), 'b: ' . begin(101),
	'a: ROLLBACK TO s', 'a: ' . insert(2) ],
  [ 'a released savepoint keeps the name', 'b waits 23505', 'ada',
	'a: BEGIN; SAVEPOINT s;' . insert(1), 'b: ' . begin(101), 'a: RELEASE s' ],
  [ 'a loser that goes on holds nobody up', 'b waits 23505, c 23505', 'ada bob',
	'a: ' . begin(1), 'b: BEGIN; SAVEPOINT s;' . insert(101), 'a: COMMIT',
	'b: ROLLBACK TO s;' . insert(101, 'bob'), 'c: ' . insert(201) ],
  [ 'a prepared transaction commits', 'b waits 23505', 'ada',
	@PREPARED, "a: COMMIT PREPARED 'p'" ],
  [ 'a prepared transaction rolls back', 'b waits', 'ada',
	@PREPARED, "a: ROLLBACK PREPARED 'p'" ],
  [ 'a waiter that has won is waited for', 'b waits, c waits 23505', 'ada',
	@TWO, 'a: ROLLBACK', 'c: ' . begin(201) ],
  [ 'ON CONFLICT on the primary key skips the same row', 'b waits', 'ada',
	'a: ' . begin(1), 'b: ' . begin(1) . $UNLESS_THERE ],
  [ 'ON CONFLICT on the primary key does not hide a taken name', 'b waits 23505', 'ada',
	'a: ' . begin(1) . $UNLESS_THERE, 'b: ' . begin(101) . $UNLESS_THERE ],
  [ 'ON CONFLICT DO UPDATE cannot take a name', 'b waits 23505', 'ada bob',
	'b: ' . insert(101, 'bob'), 'a: ' . begin(1),
	'b: ' . begin(101) . ' ON CONFLICT (id) DO UPDATE SET username = excluded.username' ],
  [ 'a writer that waits for its email keeps its name', 'b waits, c waits 23505', 'ada',
	'a: ' . begin(1, 'bob', 'ada@'), 'b: ' . begin(101, 'ada', 'ada@'),
	'c: ' . begin(201, 'ada'), 'a: ROLLBACK' ],
  [ 'a writer that waits for its name does not hold its email', 'b waits 23505', 'ada bob',
	'a: ' . begin(1), 'b: ' . begin(101, 'ada', 'ada@'), 'a: ' . insert(2, 'bob', 'ada@') ];

# Here it is open who waits and who wins, so only the errors are given.
my $BITS = 'stops at unique-sets-bits:';
my $SEARCH = 'stops at unique-searches:';
my @open_races = (
  [ 'two of three are left', '23505', 'ada', @TWO, 'c: ' . begin(201), 'a: ROLLBACK' ],
  [ 'both make entries before either sets bits', '23505', 'ada',
	"a $BITS " . begin(1), "b $BITS " . begin(101), 'a goes on', 'b goes on' ],
  [ 'a writer is overtaken before it sets bits', '23505', 'ada',
	"a $BITS " . begin(1), 'b: ' . begin(101), 'a goes on' ],
  [ 'three set bits before any searches', '23505 23505', 'ada',
	'a: ' . begin(1) . '; ROLLBACK',
	"a $SEARCH " . begin(1), "b $SEARCH " . begin(101), "c $SEARCH " . begin(201),
	'a goes on', 'b goes on', 'c goes on' ],
  (map { [ "$_ meets a writer that has not searched", '23505', 'ada',
	$HAS_ADA, "b $SEARCH " . begin(101), "a: BEGIN; $CHANGES{$_}", 'b goes on' ] }
	'an UPDATE that keeps the name', 'a move'),
  [ 'the same row twice, and the second waits in the primary key', '23505', 'ada',
	'a: ' . begin(1) . '; ROLLBACK',
	"a $SEARCH " . begin(1), 'b: ' . begin(1), 'a goes on' ],
  [ 'the same row twice, with ON CONFLICT', '', 'ada',
	"a $BITS " . begin(1) . $UNLESS_THERE, 'b: ' . begin(1) . $UNLESS_THERE, 'a goes on' ],
  [ 'one has won the name, and the other has the same email too', '23505', 'ada',
	"a $BITS " . begin(1, 'ada', 'ada@'), 'a goes on to unique-sets-bits',
	"b $SEARCH " . begin(101, 'ada', 'ada@'),
	'a goes on', 'b goes on' ]);
#>>>

my $node = UsernameBloom::Node->launch(
	'main',
	conf => 'max_prepared_transactions = 2
		autovacuum = off');

# Triggers fire in the order of their names, so the email is checked second.
$node->sql(
	unique_users() . q{
	CREATE INDEX users_mail ON users (email);
	SELECT username_bloom.add_unique('users_mail');
	CREATE SCHEMA plain;
	CREATE TABLE plain.users (LIKE users INCLUDING DEFAULTS);
	CREATE UNIQUE INDEX ON plain.users (username);
	ALTER TABLE plain.users ADD PRIMARY KEY (id), ADD UNIQUE (email);
	CREATE INDEX ON plain.users (visits)});
$node->wait_ready($_) for qw(users_key users_mail);

my $race = UsernameBloom::Race->new($node);
my $serial = 0;

sub run_all
{
	my ($occasion, %options) = @_;

	for my $case (@races, @open_races)
	{
		my ($name, $expected, $names, @steps) = @{$case};

		$serial++;
		s/'(ada|bob)/'$serial $1/g for @steps;
		$race->sql(insert(1, "$serial ada", "$serial ada@")
			  . '; DELETE FROM users WHERE id = 1')
		  if $options{known};

		my $events = $race->run(\@steps, %options);
		$events = join ' ', $events =~ /\b\w{5}\b(?<!waits)/g
		  if grep { $_ == $case } @open_races;
		my $remaining = $race->sql(
			"WITH gone AS (DELETE FROM users WHERE id % 10 <> 0 RETURNING username)
			 SELECT string_agg(right(username, 3), ' ' ORDER BY username) FROM gone"
		);
		is("$events; $remaining", "$expected; $names", "$occasion: $name");
	}
	return;
}

$race->set('search_path = plain');
run_all('a unique index', without_pauses => 1);
$race->set('search_path = public');
run_all('a new name');
run_all('a name that the filter knows', known => 1);
$race->quit;

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
$race = UsernameBloom::Race->new($node);
run_all('not preloaded');
$race->quit;

done_testing();
