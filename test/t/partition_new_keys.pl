# DDL that can give a partition new keys, without a lock on the filter's table,
# takes the filter out of use before it commits.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Locator qw(locates partitions);
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main',
	conf => "max_prepared_transactions = 1\nautovacuum = off");
$node->sql(
	q{CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
	  CREATE TABLE users (id int, note text,
		label text GENERATED ALWAYS AS (id::text) STORED,
		username text GENERATED ALWAYS AS ('user' || id::text) STORED) PARTITION BY RANGE (id);
	  CREATE TABLE old PARTITION OF users
		FOR VALUES FROM (0) TO (3000) PARTITION BY RANGE (id);}
	  . partitions('old', 0 .. 2)
	  . partitions('users', 3)
	  . 'CREATE INDEX users_name ON users (username);
		 INSERT INTO users SELECT generate_series(0, 3999, 10)');
$node->attach('users_name');

my $STATE = 'SELECT state FROM username_bloom.server_filters';

for my $ddl (
	q{ALTER TABLE old_0 ALTER note SET DEFAULT 'none'},
	'ALTER TABLE old_0 SET UNLOGGED',
	'REINDEX TABLE old_0',
	partitions('users', 4))
{
	is($node->sql("BEGIN; $ddl; $STATE; ROLLBACK"),
		'ready', 'the filter stays in use through ' . $ddl =~ s/\s+/ /gr);
}

# Each has the first version that knows it.  SET EXPRESSION is on a column that
# the index does not read, as PostgreSQL 18 refuses any other on a partition.
my @CHANGES = (
	[
		15, 'another access method',
		q{ALTER TABLE old_0 SET ACCESS METHOD other;
		  SET LOCAL track_counts = off;
		  INSERT INTO old_0 VALUES (1);
		  ALTER TABLE old_0 SET ACCESS METHOD heap}
	],
	[
		17,
		'SET EXPRESSION on a partition',
		q{ALTER TABLE users_3 ALTER label SET EXPRESSION AS ('new' || id::text)}
	],
	[
		17,
		'SET EXPRESSION on a level between',
		q{ALTER TABLE old ALTER label SET EXPRESSION AS ('old' || id::text)}
	],
	[
		19,
		'MERGE PARTITIONS on that level',
		'ALTER TABLE old MERGE PARTITIONS (old_1, old_2) INTO merged'
	],
	[
		19,
		'SPLIT PARTITION on that level',
		'ALTER TABLE old SPLIT PARTITION merged INTO (
			PARTITION old_1 FOR VALUES FROM (1000) TO (2000),
			PARTITION old_2 FOR VALUES FROM (2000) TO (3000))'
	]);

for my $change (grep { $_->[0] <= $ENV{TEST_MAJOR} } @CHANGES)
{
	my (undef, $name, $ddl) = @{$change};

	is($node->sql("BEGIN; $ddl; $STATE; PREPARE TRANSACTION 'ddl'"),
		'building', "$name takes the filter out of use");
	$node->wait_for_status('users', q{reason ~ 'waiting for .* lock'});
	is($node->sql($STATE), 'building', 'no build ends before the commit');
	$node->sql(q{COMMIT PREPARED 'ddl'});
	$node->wait_ready('users');
	locates($node, 'users', 4, 'the next one misses no row');
}

done_testing();
