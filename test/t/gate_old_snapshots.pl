# A gated scan does not use the filter of an index that is newer than its
# snapshot.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Gate qw($GATE_ON);
use UsernameBloom::Node;

my $QUERY = q{SELECT count(*) FROM users
	WHERE username COLLATE "C" = 'user1' AND NOT deleted};

my $node = UsernameBloom::Node->launch('main');
$node->sql(
	q{CREATE TABLE users (username text, deleted boolean) WITH (fillfactor = 50);
	  CREATE INDEX ON users (username COLLATE "C");
	  INSERT INTO users SELECT 'user' || i, false FROM generate_series(1, 1000) i;
	  ANALYZE users});

my $session = $node->session;
$session->query_safe(
	"$GATE_ON; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");

# The update is HOT, so the new index is built from the new version alone.
$node->sql(
	q{UPDATE users SET deleted = true WHERE username = 'user1';
	 CREATE UNIQUE INDEX users_live ON users (username) WHERE NOT deleted});
$node->attach('users_live');

like($session->query_safe("EXPLAIN $QUERY"), qr/gate\(/, 'the scan is gated');
is($session->query_safe($QUERY), 1, 'the old snapshot finds the old version');
$session->quit;

is($node->sql("$GATE_ON; $QUERY"), 0, 'a new snapshot does not');
is($node->status('users_live', 'lookups, definitely_free'),
	'1|1', 'only the new one asked the filter');

done_testing();
