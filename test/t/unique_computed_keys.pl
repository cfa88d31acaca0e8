# Names are equal when the index says so, and DDL that computes them anew cannot
# make two equal.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Locator qw(partitions);
use UsernameBloom::Node;
use UsernameBloom::Unique qw(error_of);

my $node = UsernameBloom::Node->launch('main');

# Ids below 2000 are in the partitions of "old", and the others in users_2.
sub create_users
{
	my ($columns, $rows) = @_;

	$node->sql(
		"DROP TABLE IF EXISTS users;
		 CREATE TABLE users (id int, $columns) PARTITION BY RANGE (id);
		 CREATE TABLE old PARTITION OF users
			FOR VALUES FROM (0) TO (2000) PARTITION BY RANGE (id);"
		  . partitions('old', 0, 1)
		  . partitions('users', 2)
		  . "CREATE INDEX users_key ON users (username);
		 INSERT INTO users VALUES $rows;
		 SELECT username_bloom.add_unique('users_key');
		 SELECT username_bloom.wait_ready('users_key', '3 min')");
	return;
}

sub state_of
{
	my ($sql) = @_;
	return substr error_of($node, $sql), 0, 5;
}

my @types = ('citext');

$node->sql('CREATE EXTENSION citext');
SKIP:
{
	skip 'ICU is not available', 3
	  if $node->sql(q{SELECT to_regcollation('"en-x-icu"') IS NULL}) eq 't';
	$node->sql(
		"CREATE COLLATION any_case
		(provider = icu, locale = 'und-u-ks-level2', deterministic = false)");
	push @types, 'text COLLATE any_case';
}
for my $type (@types)
{
	create_users("username $type", "(1, 'Ada')");
	is(state_of("INSERT INTO users VALUES (2001, 'ADA')"),
		'23505', "$type: another spelling is refused");
	is( state_of(
			"INSERT INTO users VALUES (2001, 'Adam');
			 UPDATE users SET username = 'ADA' WHERE id = 1"),
		'',
		"$type: another name is not, nor the holder's new spelling");

	create_users('username text', "(1, 'Ada'), (2001, 'ADA')");
	is(state_of("ALTER TABLE users ALTER username TYPE $type"),
		'23505', "$type: a column with both spellings cannot get the type");
}

my $GENERATED = 'username text GENERATED ALWAYS AS (id::text) STORED';

create_users($GENERATED, '(1), (1001), (2001)');
is(state_of('INSERT INTO users VALUES (2001)'),
	'23505', 'a generated name is unique');

if ($ENV{TEST_MAJOR} >= 17)
{
	my $SET = 'ALTER username SET EXPRESSION AS';

	is(state_of("ALTER TABLE users $SET ((id % 1000)::text)"),
		'23505', 'SET EXPRESSION cannot make names equal');

	# Some versions refuse this for a reason of their own.
	isnt(state_of("ALTER TABLE $_ $SET ('2001')"), '', "nor can it on $_")
	  for qw(old old_0);
	is(state_of("ALTER TABLE users $SET ((id % 3000)::text)"),
		'', 'it can keep them distinct');
	is(state_of('INSERT INTO users VALUES (1)'),
		'23505', 'and the key is still unique');
}

if ($ENV{TEST_MAJOR} >= 19)
{
	my $MERGE = 'ALTER TABLE old MERGE PARTITIONS (old_0, old_1) INTO merged';
	my $SPLIT = 'ALTER TABLE old SPLIT PARTITION merged INTO (
		PARTITION old_0 FOR VALUES FROM (0) TO (1000),
		PARTITION old_1 FOR VALUES FROM (1000) TO (2000))';

	create_users('username text', "(1, 'ada'), (1001, 'bob'), (2001, 'eve')");
	for my $ddl ($MERGE, $SPLIT)
	{
		my ($name) = $ddl =~ /(MERGE|SPLIT)/;

		$node->sql($ddl);
		is( join(' ',
				map { state_of("INSERT INTO users VALUES $_") } "(2, 'eve')",
				"(2002, 'bob')"),
			'23505 23505',
			"the key is unique after $name");
	}

	# The merged partition computes names by its parent's expression.
	create_users($GENERATED, '(2001)');
	$node->sql(
		"DROP TABLE old_0;
		 CREATE TABLE old_0 (id int,
			username text GENERATED ALWAYS AS ('own' || id::text) STORED);
		 CREATE TABLE users_3 (id int,
			username text GENERATED ALWAYS AS ('1') STORED);
		 ALTER TABLE old ATTACH PARTITION old_0 FOR VALUES FROM (0) TO (1000);
		 ALTER TABLE users ATTACH PARTITION users_3 FOR VALUES FROM (3000) TO (4000);
		 INSERT INTO users VALUES (1), (3000)");
	error_of($node, $MERGE);
	is($node->sql('SELECT count(DISTINCT username) FROM users'),
		3, 'MERGE cannot make names equal');
}

done_testing();
