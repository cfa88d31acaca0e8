# The jobs of a parallel restore, in the orders that could deadlock.  In most, a
# job that attaches a partition's index has begun to lock what is above it.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Race;

my $node = UsernameBloom::Node->launch('main');
my $race = UsernameBloom::Race->new($node);

$race->sql(
	q{CREATE TABLE users (id int, name text, email text) PARTITION BY LIST (id);
	CREATE INDEX users_name ON users (name);
	SELECT username_bloom.add_unique('users_name')});

# These make a session look like a restore's.
$race->set($_)
  for 'check_function_bodies = off', 'client_min_messages = warning';
my $NO_PATH = q{SELECT set_config('search_path', '', false)};

$race->run([ map { "$_: BEGIN; $NO_PATH" } qw(a b c) ]);

my ($UNIQUE_TRIGGER, $FILTER_TRIGGER) = split /\n/, $node->sql(
	"SET search_path = pg_catalog;
	SELECT pg_get_triggerdef(oid) FROM pg_trigger ORDER BY tgconstraint DESC");
my %ATTACH = (
	leaf_name =>
	  'ALTER INDEX public.low_name ATTACH PARTITION public.leaf_name',
	leaf_email =>
	  'ALTER INDEX public.low_email ATTACH PARTITION public.leaf_email',
	rest_name =>
	  'ALTER INDEX public.users_name ATTACH PARTITION public.rest_name');
my $READ_ROOT = 'BEGIN; LOCK ONLY public.users IN ACCESS SHARE MODE';
my $DISABLE = 'ALTER TABLE public.rest DISABLE TRIGGER';

# Makes the tree users > high > low > leaf and users > rest, and runs some jobs.
# Each table has two indexes, which are attached for high and low.
sub restore_so_far
{
	my @jobs = @_;
	my $sql = q{DROP TABLE users;
		CREATE TABLE users (id int, name text, email text) PARTITION BY LIST (id);
		CREATE TABLE high PARTITION OF users FOR VALUES IN (1) PARTITION BY LIST (id);
		CREATE TABLE low PARTITION OF high FOR VALUES IN (1) PARTITION BY LIST (id);
		CREATE TABLE leaf PARTITION OF low FOR VALUES IN (1);
		CREATE TABLE rest PARTITION OF users DEFAULT;
		INSERT INTO users VALUES (1, 'ada');};

	for my $column (qw(name email))
	{
		$sql .= "CREATE INDEX ${_}_$column ON ONLY $_ ($column);"
		  for qw(users high low leaf rest);
		$sql .= "ALTER INDEX users_$column ATTACH PARTITION high_$column;
			ALTER INDEX high_$column ATTACH PARTITION low_$column;";
	}
	$race->sql(join ';', $sql, @jobs);
	return;
}

for my $case (
	[ "a unique key's trigger", $UNIQUE_TRIGGER ],
	[ "a filter's trigger", $FILTER_TRIGGER ],
	[ "a partition's disabled trigger", "$DISABLE ALL", $UNIQUE_TRIGGER ])
{
	my ($name, $job, @done) = @$case;

	restore_so_far(@done);
	is( $race->run(
			[
				'a: BEGIN; LOCK ONLY public.users IN SHARE MODE',
				"b: BEGIN; $job",
				"c: BEGIN; $ATTACH{leaf_name}"
			]),
		'b waits, c waits',
		"$name is restored beside the last index of a partition");
}

restore_so_far($UNIQUE_TRIGGER);
is( $race->run(
		[
			"a: $READ_ROOT",
			"b: BEGIN; $ATTACH{leaf_name}",
			q{a: INSERT INTO public.rest VALUES (2, 'bob')}
		]),
	'b waits',
	"so are another partition's rows");

restore_so_far($UNIQUE_TRIGGER, $ATTACH{leaf_name});
is( $race->run(
		[
			"a: $READ_ROOT",
			"b: BEGIN; $ATTACH{leaf_email}",
			"a: $ATTACH{rest_name}"
		]),
	'b waits',
	"the key's rows are checked beside the jobs of another index");
is($race->sql(q{SELECT username_bloom.is_unique('users_name')}),
	't', 'and the key is unique');

restore_so_far(map { "CREATE UNIQUE INDEX ON $_ (email)" } qw(leaf rest));
is( $race->run(
		[
			'a: BEGIN; LOCK public.rest IN SHARE MODE',
			"b: BEGIN; $FILTER_TRIGGER",
			'c: BEGIN; ALTER TABLE public.leaf
				ADD FOREIGN KEY (email) REFERENCES public.rest (email)'
		]),
	'b waits, c waits',
	'a trigger is restored beside a foreign key between partitions');

# The jobs of the user's own triggers take only PostgreSQL's locks.
my $AUDIT = 'EXECUTE FUNCTION suppress_redundant_updates_trigger()';

restore_so_far($UNIQUE_TRIGGER);
is( $race->run(
		[
			"a: BEGIN; CREATE TRIGGER audit BEFORE UPDATE ON public.rest $AUDIT",
			'b: BEGIN; LOCK public.users IN SHARE MODE',
			"a: $DISABLE audit"
		]),
	'b waits',
	'another trigger is disabled on a partition');

restore_so_far($UNIQUE_TRIGGER,
	"CREATE TRIGGER audit AFTER TRUNCATE ON users $AUDIT");
is( $race->run(
		[
			'a: BEGIN; LOCK public.high',
			'b: BEGIN; ALTER TABLE public.users ENABLE ALWAYS TRIGGER audit'
		]),
	'',
	'a statement trigger is enabled on the root');

restore_so_far();
is( $race->run(
		[
			"a: BEGIN; $UNIQUE_TRIGGER",
			"b: BEGIN; CREATE CONSTRAINT TRIGGER audit AFTER UPDATE ON public.rest
				FOR EACH ROW $AUDIT",
			'c: BEGIN; LOCK public.users IN SHARE MODE'
		]),
	'b waits, c waits',
	'a constraint trigger is made on a partition that has just got the key');

restore_so_far($UNIQUE_TRIGGER);
is( $race->run(
		[
			'a: BEGIN; SELECT count(*) FROM public.users',
			'b: BEGIN; LOCK ONLY public.users',
			'c: BEGIN; LOCK ONLY public.high',
			"a: $DISABLE ALL"
		]),
	'b waits, c waits',
	'a transaction that others wait for goes ahead of them');

restore_so_far($UNIQUE_TRIGGER, $ATTACH{leaf_name});
is( $race->run(
		[
			q{a: BEGIN; INSERT INTO public.rest VALUES (2, 'ada')},
			"b: BEGIN; $ATTACH{rest_name}"
		]),
	'b waits 23505',
	'the check waits for rows that are being loaded, and finds a duplicate');

$race->quit;
done_testing();
