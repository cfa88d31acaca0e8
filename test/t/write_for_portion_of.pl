# UPDATE ... FOR PORTION OF inserts other rows before the filter's trigger sees
# the updated one.  Its name is taken all the same.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

plan skip_all => 'FOR PORTION OF is new in PostgreSQL 19'
  if $ENV{TEST_MAJOR} < 19;

my $node = UsernameBloom::Node->launch('main');
$node->sql(
	q{CREATE FUNCTION folded(text) RETURNS text LANGUAGE plpgsql IMMUTABLE
		AS 'BEGIN RETURN lower($1); END';
	  CREATE TABLE users AS SELECT id, 'user' || id AS username, int4range(1, 100) AS valid
		FROM generate_series(1, 100) id;
	  CREATE INDEX users_key ON users (folded(username))});
$node->attach('users_key');

my $UPDATE = 'UPDATE users FOR PORTION OF valid FROM 10 TO 20 SET username';
$node->sql("$UPDATE = 'ada' WHERE id = 1");
$node->answers_exactly(
	'users', "a session's first row",
	target => 'users_key',
	matches => 'folded(t.username) = folded(n)');

$node->sql(
	q{CREATE TABLE answers (taken boolean);
	  CREATE FUNCTION ask() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN INSERT INTO answers SELECT username_maybe_taken('users_key', 'bob'); RETURN NULL; END $$;
	  CREATE TRIGGER ask AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION ask()}
);
$node->wait_ready('users_key');
is( $node->sql(
		"SET track_counts = off; $UPDATE = 'bob' WHERE id = 2; SELECT bool_and(taken) FROM answers"
	),
	't',
	"a leftover row's trigger finds the updated row");

done_testing();
