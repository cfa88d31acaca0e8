# A table with a postgres_fdw partition gets exact answers.  The filter's trigger
# makes postgres_fdw read back the rows that it writes: a warning says so, and
# both of its remedies work.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');
my ($host, $port) = ($node->host, $node->port);

# The remote table is on the same server, where "app" may only insert into it.
$node->sql(
	"CREATE EXTENSION postgres_fdw;
	 CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '$host', port '$port', dbname 'postgres');
	 CREATE ROLE app LOGIN;
	 CREATE USER MAPPING FOR CURRENT_USER SERVER loopback;
	 CREATE USER MAPPING FOR app SERVER loopback
		OPTIONS (user 'app', password_required 'false');
	 CREATE TABLE remote (username text, realm int);
	 INSERT INTO remote VALUES ('ada', 2);

	 CREATE TABLE users (LIKE remote) PARTITION BY LIST (realm);
	 CREATE TABLE realm_1 PARTITION OF users FOR VALUES IN (1);
	 CREATE INDEX users_key ON users (username);
	 INSERT INTO users VALUES ('bob', 1);
	 GRANT INSERT ON users, remote TO app");
$node->attach('users_key');

# Each free name costs a remote query, so there are few.
sub answers_exactly
{
	my ($test_name, $in_use) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $node->answers_exactly(
		'users', $test_name,
		in_use => $in_use,
		names =>
		  q{VALUES ('ada'), ('bob'), ('eve'), ('joe'), ('zoe'), ('nobody')});
}

# The warnings and errors of a statement
sub messages_of
{
	my ($sql) = @_;
	my (undef, undef, $messages) = $node->psql('postgres', $sql);
	return $messages;
}

sub sign_up
{
	my ($name) = @_;
	return messages_of("SET ROLE app; INSERT INTO users VALUES ('$name', 2)");
}

answers_exactly('the filter is in use without a foreign partition', 1);
like(
	messages_of(
		q{CREATE FOREIGN TABLE realm_2 PARTITION OF users FOR VALUES IN (2)
			SERVER loopback OPTIONS (table_name 'remote')}),
	qr/WARNING: +foreign partition "realm_2" .* SELECT privilege .* username_bloom\.detach/s,
	'adding a foreign partition warns, and names the remedies');
is($node->status('users', 'state'), 'bypassed', 'the filter is bypassed');
answers_exactly('lookups find the remote names', 0);

like(
	sign_up('eve'),
	qr/permission denied for table remote.* RETURNING /s,
	'as warned, a remote user cannot insert without SELECT');

$node->sql('GRANT SELECT ON remote TO app');
is(sign_up('joe'), '', 'with SELECT the insert passes');
answers_exactly('and lookups find its name', 0);

$node->sql(
	q{REVOKE SELECT ON remote FROM app; SELECT username_bloom.detach('users')});
is(sign_up('zoe'), '', 'without the filter, INSERT is privilege enough');
is( $node->sql(
		q{SELECT username_maybe_taken_each('users_key', ARRAY['eve', 'joe', 'zoe'])}
	),
	'{f,t,t}',
	'and lookups find the names that were inserted');

done_testing();
