# A filter has a locator if its key does not decide the partition, and one that
# is strong enough for the number of partitions.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Locator qw(create_by_id locates partitions sized_for);
use UsernameBloom::PausePoint;
use UsernameBloom::Replication qw(launch_primary launch_standby);

my $node = launch_primary('main', conf => 'autovacuum = off');

# The partition key, the index's key, and whether that leaves a choice
for my $case (
	[ 'RANGE (id)', 'username', 1 ],
	[ 'LIST (realm)', 'username', 1 ],
	[ 'RANGE (username)', 'username', 0 ],
	[ 'RANGE (username)', 'username text_pattern_ops', 0 ],
	[ 'RANGE (username)', 'lower(username)', 1 ],
	[ 'RANGE (lower(username))', 'lower(username)', 0 ],
	[ 'RANGE (upper(username))', 'lower(username)', 1 ],
	[ 'LIST (realm)', 'username, realm', 0 ],
	[ 'RANGE (username, id)', 'username', 1 ],
	[ 'RANGE (realm, id)', 'realm, username', 1 ],
	[ 'RANGE (realm, username)', 'username, realm', 0 ])
{
	my ($partition_key, $key, $needed) = @{$case};

	$node->sql(
		"CREATE TABLE t (id int, realm int, username varchar(20)) PARTITION BY $partition_key;
		 CREATE TABLE t_all PARTITION OF t DEFAULT;
		 CREATE INDEX t_key ON t ($key);
		 INSERT INTO t VALUES (1, 1, 'ada')");
	$node->attach('t_key');
	locates($node, 't', $needed,
		"$partition_key with an index on $key has "
		  . ($needed ? 'a locator' : 'none'));
	$node->sql('DROP TABLE t');
}

$node->sql(
	q{CREATE TABLE teams (id int, username text) PARTITION BY HASH (username);
	  CREATE TABLE teams_a PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	  CREATE INDEX teams_name ON teams (username)});
$node->attach('teams_name');
locates($node, 'teams', 0, 'partitions by the hash of the key need none');
$node->sql(
	'CREATE TABLE teams_b PARTITION OF teams
		FOR VALUES WITH (MODULUS 2, REMAINDER 1) PARTITION BY RANGE (id);'
	  . partitions('teams_b', 0, 1)
	  . q{INSERT INTO teams SELECT i, 'team' || i FROM generate_series(0, 1999) i}
);
$node->wait_for_status('teams', sized_for(3));
locates($node, 'teams', 3, 'a new level by another column brings one');
$node->sql('DROP TABLE teams_b');
$node->wait_for_status('teams', sized_for(0));
locates($node, 'teams', 0, 'which goes when that level does');
$node->sql('DROP TABLE teams');

create_by_id($node, 'users', 2);
$node->attach('users_name');
$node->sql(partitions('users', 2 .. 31));
$node->wait_ready('users');
is($node->status('users', 'builds'), 1, 'a few more partitions take no build');

my $offset = $node->log_end;
my $pause = UsernameBloom::PausePoint->arm($node, 'build-swaps');
$node->sql(partitions('users', 32));
$pause->wait_for_arrival;
locates($node, 'users', 2, 'the old locator serves while many more take one');
$pause->release;
$node->wait_ready('users');
locates($node, 'users', 33, 'the new one is sized for them');
like(
	$node->log_since($offset),
	qr/built the filter .* \(to locate partitions\)/,
	'the log gives the cause');

$node->sql('DROP TABLE users_32; ANALYZE users');
$node->wait_ready('users');
$node->sql(partitions('users', 32));
$node->wait_ready('users');
is($node->status('users', 'builds'),
	2, 'going back and forth over that number takes no more');

my $standby = launch_standby('standby', $node);
$standby->wait_ready('users');
$node->sql(q{INSERT INTO users VALUES (5000, 'user0')});
$node->wait_for_catchup($standby);
locates($standby, 'users', 0, 'a standby has no locator');

$pause = UsernameBloom::PausePoint->arm($standby, 'build-swaps');
$standby->promote;
$pause->wait_for_arrival;
$standby->answers_exactly('users', 'its filter serves after the promotion');
$standby->sql(q{INSERT INTO users VALUES (6000, 'user0')});
$pause->release;
$standby->wait_ready('users');
locates($standby, 'users', 33, 'and is then rebuilt with a locator');

done_testing();
