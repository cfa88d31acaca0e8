# No duplicate gets in while DDL is uncommitted, or while the filter is replaced
# between a writer's steps.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Race;
use UsernameBloom::Unique qw(unique_users);

my $node = UsernameBloom::Node->launch('main', conf => 'autovacuum = off');
my ($race, $occasion);

sub fresh_users
{
	$race->sql('DROP TABLE IF EXISTS users, users_3;' . unique_users());
	wait_ready() if $occasion eq 'preloaded';
	return;
}

sub wait_ready
{
	$race->sql("SELECT username_bloom.wait_ready('users', '3 min')") eq 't'
	  or BAIL_OUT('the filter did not become ready');
	return;
}

sub ada { return "INSERT INTO $_[0] VALUES ($_[1], 'ada')" }

# One test: who waits and fails, and the id of the one row that has the name
sub ends_as
{
	my ($name, $expected, @steps) = @_;

	fresh_users();
	my $events = $race->run(\@steps);
	my $ids = $race->sql(
		"SELECT string_agg(id::text, ' ') FROM users WHERE username || '' = 'ada'"
	);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is("$events; $ids", $expected, "$occasion: $name");
}

my $BOUND = 'FOR VALUES FROM (300) TO (400)';
my $APART = 'c: CREATE TABLE users_3 (LIKE users);' . ada('users_3', 300);
my $ATTACH = "ALTER TABLE users_mid ATTACH PARTITION users_3 $BOUND";
my $CREATE =
  "CREATE TABLE users_3 PARTITION OF users_mid $BOUND;" . ada('users_3', 300);
my $DROP_UNIQUE = "c: SELECT username_bloom.drop_unique('users')";
my $ADD_UNIQUE = "SELECT username_bloom.add_unique('users_key')";
my $SECOND_TRIGGER = q{AFTER INSERT OR UPDATE ON users FOR EACH ROW
	WHEN (username_bloom.check_unique('users_key', NEW.tableoid, NEW.ctid))
	EXECUTE FUNCTION username_bloom.unique_key()};

sub ddl_races
{
	for my $table (qw(users users_0))
	{
		# This fills the writer's caches.
		my $warm = "b: INSERT INTO $table VALUES (2, 'bob')";
		my $writer = 'b: BEGIN;' . ada($table, 1);

		#<<<
		ends_as("a writer to $table waits for ATTACH", 'b waits 23505; 300',
			$APART, $warm, "a: BEGIN; $ATTACH", $writer);
		ends_as("ATTACH waits for a writer to $table, though its snapshot is older", 'a waits 23505; 1',
			$APART, 'a: BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1', $writer, "a: $ATTACH");
		ends_as("a writer to $table waits for a new partition's row", 'b waits 23505; 300',
			$warm, "a: BEGIN; $CREATE", $writer);
		ends_as("a new partition waits for a writer to $table", 'a waits 23505; 1',
			$writer, "a: BEGIN; $CREATE");
		ends_as("add_unique waits for a writer to $table", 'a waits 23505; 1 101',
			$DROP_UNIQUE, 'c: ' . ada('users', 101), $writer, "a: $ADD_UNIQUE");
		ends_as("a writer to $table waits for add_unique", 'b waits 23505; 101',
			$DROP_UNIQUE, 'c: ' . ada('users', 101), $warm, "a: BEGIN; $ADD_UNIQUE", $writer);
		#>>>
	}

	#<<<
	ends_as('an ATTACH that rolls back leaves the name free', 'b waits; 1',
		$APART, "a: BEGIN; $ATTACH", 'b: ' . ada('users_0', 1), 'a: ROLLBACK');
	ends_as('a writer waits for the outcome of DROP', 'b waits 23505; 101',
		'c: ' . ada('users', 101), 'a: BEGIN; DROP TABLE users_1', 'b: ' . ada('users_0', 1), 'a: ROLLBACK');
	ends_as('a writer waits for a partition that is emptied and loaded', 'b waits 23505; 102',
		'c: ' . ada('users', 101), 'a: BEGIN; TRUNCATE users_1;' . ada('users_1', 102), 'b: ' . ada('users_0', 1));
	ends_as('that load does not wait for the writer', 'b waits 23505; 102',
		'c: ' . ada('users', 101), 'a: BEGIN; TRUNCATE users_1', 'b: ' . ada('users_0', 1), 'a: ' . ada('users_1', 102));
	ends_as('a writer is not held up by DDL that waits for it', 'a waits, b 23505; 101',
		'c: ' . ada('users', 101), "b: BEGIN; INSERT INTO users_1 VALUES (102, 'bob'); SAVEPOINT s",
		'a: BEGIN; LOCK users_1', 'b: ' . ada('users_0', 1));
	ends_as("$_ waits for the key's index to be made anew", 'b waits; 1',
		'c: ' . ada('users', 1), "c: CREATE TRIGGER other AFTER DELETE ON users FOR EACH ROW EXECUTE FUNCTION username_bloom.unique_key()",
		'a: BEGIN; ALTER TABLE users ALTER username TYPE varchar(50)', "b: ALTER TABLE $_")
	  for 'users DISABLE TRIGGER ALL', 'users_0 ENABLE TRIGGER other', 'users DROP email';
	ends_as('ENABLE TRIGGER on the root alone waits for add_unique', 'b waits; 1',
		$DROP_UNIQUE, 'c: ' . ada('users', 1), "a: BEGIN; $ADD_UNIQUE", 'b: ALTER TABLE ONLY users ENABLE TRIGGER ALL');
	ends_as('ENABLE TRIGGER checks the partition that has taken the name', 'b waits 23505; 1 101',
		'c: ALTER TABLE users_1 DISABLE TRIGGER ALL;' . ada('users', 1) . ';' . ada('users', 101),
		'a: BEGIN; ALTER TABLE users_0 RENAME TO users_3; ALTER TABLE users_1 RENAME TO users_0',
		'b: ALTER TABLE users_0 ENABLE TRIGGER ALL');
	ends_as('a key cannot have a second trigger, named before or after its own', 'a 42710 42710; 1',
		'c: ' . ada('users', 1), map { "a: CREATE CONSTRAINT TRIGGER $_ $SECOND_TRIGGER" } qw(aa zz));
	ends_as('a new constraint trigger waits for a load, as in a parallel restore', 'a waits; 1',
		'b: BEGIN; TRUNCATE users_0',
		'a: CREATE CONSTRAINT TRIGGER other AFTER DELETE ON users FOR EACH ROW EXECUTE FUNCTION username_bloom.unique_key()',
		'b: ' . ada('users_0', 1));
	ends_as('a new partition that waits for a reader does not hold up its write', 'a waits; 1',
		'b: BEGIN; SELECT count(*) FROM users', "a: CREATE TABLE users_3 PARTITION OF users_mid $BOUND",
		'b: ' . ada('users', 1), 'b: COMMIT');
	ends_as('a writer with a warm cache finds a row in a new partition', 'b 23505; 300',
		"b: BEGIN; INSERT INTO users_0 VALUES (2, 'bob'); SAVEPOINT s",
		"a: CREATE TABLE users_3 PARTITION OF users_mid $BOUND", 'a: ' . ada('users', 300), 'b: ' . ada('users_0', 1));
	ends_as('DISABLE TRIGGER waits for a writer that has only deleted so far', 'a waits; 1',
		'b: BEGIN; DELETE FROM users_0', 'a: ALTER TABLE users DISABLE TRIGGER ALL',
		'b: ' . ada('users_0', 1), 'b: COMMIT');
	ends_as('a writer waits for a load without triggers', 'b waits 23505; 101',
		'a: BEGIN; ALTER TABLE users_1 DISABLE TRIGGER USER;' . ada('users_1', 101),
		'b: ' . ada('users_0', 1), 'a: ALTER TABLE users_1 ENABLE TRIGGER USER');
	#>>>
	return;
}

$occasion = 'preloaded';
$race = UsernameBloom::Race->new($node);
ddl_races();

# A rebuild does not wait for writers.
my %EVENTS = (
	'a rebuild' => sub {
		$race->sql("SELECT username_bloom.rebuild('users')");
		wait_ready();
	},
	'an invalidation' => sub { $race->sql('REINDEX TABLE users_4') });

for my $event (sort keys %EVENTS)
{
	for my $point (qw(unique-sets-bits writer-sets-bits unique-searches))
	{
		fresh_users();
		my $events = $race->run(
			[
				$point eq 'unique-searches'
				? 'c: BEGIN;' . ada('users', 1) . '; ROLLBACK'
				: (),
				"a stops at $point: BEGIN;" . ada('users', 1),
				$EVENTS{$event},
				'b: BEGIN;' . ada('users', 101),
				'a goes on'
			]);

		like(
			$events,
			qr/^(a waits 23505(, b waits)?|(a waits, )?b waits 23505)$/,
			"one of two writers wins, with $event at $point");
	}
}
$race->quit;

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
$occasion = 'not preloaded';
$race = UsernameBloom::Race->new($node);
ddl_races();
$race->quit;

done_testing();
