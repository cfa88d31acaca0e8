# A lookup fetches a name that is stored out of line before it locks an index
# page.  With that lock it could not be cancelled, and would hold up writers.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main', conf => 'autovacuum = off');

$node->create_users('users', 100);
$node->sql(
	q{CREATE TABLE wishes (name text);
	  ALTER TABLE wishes ALTER name SET STORAGE EXTERNAL;
	  INSERT INTO wishes VALUES (repeat('x', 2500));
	  INSERT INTO users (username) SELECT name FROM wishes});
my ($migration, $reader, $writer) = map { $node->session } 1 .. 3;

for my $isolation ('READ COMMITTED', 'SERIALIZABLE')
{
	# Of what the lookup reads, this locks only the TOAST table's index.
	$migration->query_safe('BEGIN; REINDEX TABLE wishes');
	$reader->query_until(
		qr/started/, "\\echo started
		BEGIN ISOLATION LEVEL $isolation;
		SELECT username_maybe_taken('users_username_key', name) AS taken FROM wishes \\gset
		COMMIT;\n");
	$node->wait_until('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
	is( $writer->query_safe(
			"INSERT INTO users (username) VALUES ('$isolation') RETURNING true"
		),
		't',
		"$isolation: a sign-up passes a lookup that waits for its name");
	$migration->query_safe('COMMIT');
	is($reader->query_safe(q{SELECT :'taken'}), 't', 'which is then found');
}

$_->quit for $migration, $reader, $writer;
done_testing();
