# However a key gets into a partition, the locator learns of it.  Most names here
# are in the Bloom filter already, so only the locator can miss them.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Locator qw(create_by_id locates partitions);
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $node = UsernameBloom::Node->launch('main', conf => 'autovacuum = off');
create_by_id($node, 'users', 8);
$node->attach('users_name');
locates($node, 'users', 8, 'a build');

my $NAMES = q{SELECT 'user' || i FROM generate_series(0, 490, 10) i};
my @WRITES = (
	[ 'an INSERT of one row' => q{INSERT INTO users VALUES (1001, 'user0')} ],
	[
		'an INSERT of one name into each partition' =>
		  q{INSERT INTO users SELECT i * 1000, 'user10' FROM generate_series(1, 7) i}
	],
	[
		'an INSERT into a partition' =>
		  "INSERT INTO users_2 SELECT 2001, n FROM ($NAMES) q(n)"
	],
	[ 'COPY' => "COPY users FROM STDIN;\n3001\tuser20\n4001\tuser20\n\\.\n" ],
	[ 'a moved row' => 'UPDATE users SET id = id + 5000 WHERE id < 100' ],
	[
		'a row moved to a partition that the statement also updates' =>
		  'UPDATE users SET id = id + 100 WHERE id BETWEEN 3900 AND 4050'
	],
	[
		'a changed name' =>
		  q{UPDATE users SET username = 'user200' WHERE id = 6010}
	],
	[
		'MERGE' => "MERGE INTO users USING ($NAMES) q(n) ON false
			WHEN NOT MATCHED THEN INSERT VALUES (7001, n)"
	],
	[
			'rows of a partition that is not listed yet' => 'BEGIN;'
		  . partitions('users', 8)
		  . "INSERT INTO users SELECT 8000, n FROM ($NAMES) q(n); COMMIT"
	],
	[
		'rows of a partition that was listed while empty' =>
		  partitions('users', 9)
		  . "SELECT username_bloom.wait_ready('users');
			 INSERT INTO users SELECT 9000, n FROM ($NAMES) q(n)"
	],
	[
		'an attached partition with its columns in another order' =>
		  "CREATE TABLE users_10 AS SELECT n AS username, 10000 AS id FROM ($NAMES) q(n);
		   ALTER TABLE users ATTACH PARTITION users_10 FOR VALUES FROM (10000) TO (11000)"
	],
	[
		'an INSERT that is routed to that one' =>
		  q{INSERT INTO users VALUES (10001, 'user7000')}
	]);

for my $write (@WRITES)
{
	$node->sql($write->[1]);
	$node->wait_ready('users');
	locates($node, 'users', 11, $write->[0]);
}
is($node->status('users', 'builds'), 1, 'none of those took a build');

my $names = $node->status('users', 'names');
$node->sql(
	q{INSERT INTO users VALUES (1002, 'user7010'), (1003, 'user7010'), (2002, 'user7010')}
);
is($node->status('users', 'names') - $names,
	2, 'a name counts towards the capacity once for each partition');

my $pause = UsernameBloom::PausePoint->arm($node, 'build-swaps');
$node->sql(q{SELECT username_bloom.rebuild('users')});
$pause->wait_for_arrival;
$node->sql("INSERT INTO users SELECT 6001, n FROM ($NAMES) q(n)");
locates($node, 'users', 11, 'rows behind a scan are in the old bits');
$pause->release;
$node->wait_ready('users');
locates($node, 'users', 11, 'and in the new ones');

$node->sql(
	q{TRUNCATE users;
	  INSERT INTO users SELECT i * 1000, 'only' FROM generate_series(0, 10) i;
	  SELECT username_bloom.rebuild('users')});
$node->wait_ready('users');
locates($node, 'users', 11,
	'a build in which each index begins with the last key of the one before');

# Enough names for several ranges, with and without the memory to collect them
$node->sql(
	q{INSERT INTO users SELECT i % 11000, 'user' || i FROM generate_series(1, 200000) i}
);
for my $memory (qw(1MB 64MB))
{
	$node->append_conf('postgresql.conf', "maintenance_work_mem = $memory");
	$node->restart;
	$node->wait_ready('users');
	$node->sql(q{SELECT username_bloom.rebuild('users')});
	$node->wait_ready('users');
	locates($node, 'users', 11, "a large build in $memory");
}

# Redefining the function gives each row a key that another partition has.
create_by_id($node, 'teams', 2);
my $KEY = 'CREATE OR REPLACE FUNCTION key_of(int) RETURNS int IMMUTABLE RETURN';
$node->sql("$KEY \$1; CREATE INDEX teams_key ON teams (key_of(id))");
$node->attach('teams_key');
$node->sql(join ';', map { "INSERT INTO teams VALUES ($_)" } 1, 2, 1001, 1002);
locates($node, 'teams', 2, 'INSERTs into an index on a function');
is($node->status('teams', 'builds'), 1, 'which leave the filter in use');
is( $node->sql(
		"$KEY (\$1 + 1000) % 2000;
		 SELECT bool_and(username_bloom.might_contain('teams_key', id)),
			username_bloom.verify('teams_key') FROM teams"),
	't|204',
	'verify counts the rows that the locator alone misses');

done_testing();
