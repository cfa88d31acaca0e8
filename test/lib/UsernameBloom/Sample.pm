# A database with filters, for the tests that move it somewhere else.
package UsernameBloom::Sample;

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(create_sample sample_has_arrived);

sub create_sample
{
	my ($node, $dbname) = @_;
	my @in = (dbname => $dbname);

	$node->sql("CREATE DATABASE $dbname");
	$node->sql(
		"CREATE EXTENSION username_bloom;
		 CREATE TABLE members (username text, region int)
			PARTITION BY HASH (region);
		 CREATE TABLE members_0 PARTITION OF members
			FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		 CREATE TABLE members_1 PARTITION OF members
			FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		 CREATE INDEX members_lower ON members (lower(username));
		 INSERT INTO members SELECT 'Member' || i, i FROM generate_series(1, 2000) i",
		@in);
	$node->create_users('users', 2000, @in);
	$node->attach('members_lower', arguments => '0.001, 7000', @in);
	$node->attach('users', arguments => 'make_default => true', @in);

	# A dump puts this competing default before the real one.
	$node->sql(
		"CREATE ROLE competitor;
		 CREATE SCHEMA a AUTHORIZATION competitor;
		 SET ROLE competitor;
		 CREATE TABLE a.decoys (username text UNIQUE);
		 CREATE TRIGGER marked AFTER INSERT OR UPDATE ON a.decoys FOR EACH ROW
			WHEN (username_bloom.feed(NEW.tableoid, NEW.ctid))
			EXECUTE FUNCTION username_bloom.registration(
				'index=decoys_username_key', 'columns=username', 'default=true')",
		@in);
	return;
}

# Waits for the builds logged after the offset, and only then connects.
sub sample_has_arrived
{
	my ($node, $dbname, $offset) = @_;
	my @in = (dbname => $dbname);

	$node->wait_for_build($_, $offset, @in)
	  for qw(users_username_key members_lower);
	$node->wait_ready($_, @in) for qw(users members);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is( $node->status(
			'users', "is_default, username_maybe_taken('user1')", @in),
		't|t',
		"$dbname: the default is kept");
	is($node->status('a.decoys', 'is_default', @in),
		'f', "$dbname: another role's competing default still loses");
	is($node->status('members', 'is_default, target_rate, capacity', @in),
		'f|0.001|7000', "$dbname: the options are kept");

	$node->sql("SELECT username_bloom.reset_counters('users')", @in);
	$node->sql("SELECT FROM users WHERE username = 'nobody'", @in);
	is($node->status('users', 'lookups', @in),
		1, "$dbname: a plain query is gated, with no further step");

	$node->sql(
		"INSERT INTO users VALUES ('newcomer');
		 SET session_replication_role = replica;
		 INSERT INTO members VALUES ('Newcomer', 1)", @in);
	$node->answers_exactly('users', "$dbname: a plain table is exact", @in);
	$node->answers_exactly(
		'members', "$dbname: a partitioned table is exact",
		matches => 'lower(t.username) = lower(n)',
		@in);
	return;
}

1;
