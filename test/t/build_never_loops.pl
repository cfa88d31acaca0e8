# No filter is rebuilt in a loop.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch(
	'main',
	conf => 'autovacuum = off
	log_statement = none');
my $session = $node->session;

# Each round takes the count of names past the capacity, and waits for a worker.
$node->create_users('churned', 990);
$node->attach('churned', arguments => 'capacity => 1000');
is( $session->query_safe(
		"WITH gone AS (DELETE FROM churned WHERE username LIKE 'user1__' RETURNING *)
		 INSERT INTO churned TABLE gone;
		 SELECT username_bloom.wait_ready('churned');" x 30),
	join("\n", ('t') x 30),
	'the same names are deleted and inserted again 30 times');
cmp_ok($node->status('churned', 'builds'), '<=', 4, 'which needs few builds');
is($node->status('churned', 'capacity, names BETWEEN 990 AND 1010'),
	'1000|t', 'the count of names is corrected instead');
$node->answers_exactly('churned', 'and the filter is exact');

$node->add_users('churned', 991, 2000);
$node->wait_for_status('churned', 'capacity >= 2000');
$node->answers_exactly('churned', 'new names still make it grow');

# This job discards the filter as soon as it is back.
$node->create_users('users', 100);
$node->attach('users');
my $paused = "reason LIKE '%is put off%'";
$node->sql(
	"DO \$\$
	 BEGIN
		FOR round IN 1 .. 100 LOOP
			ALTER TABLE users DISABLE TRIGGER ALL;
			PERFORM username_bloom.attach('users');
			COMMIT;
			LOOP
				IF (SELECT $paused FROM username_bloom.filters
					WHERE table_name = 'users'::regclass) THEN
					RETURN;
				END IF;
				EXIT WHEN (SELECT state = 'ready' FROM username_bloom.filters
					WHERE table_name = 'users'::regclass);
				COMMIT;
				PERFORM pg_sleep(0.005);
			END LOOP;
		END LOOP;
	 END \$\$");
cmp_ok($node->status('users', 'builds'),
	'<', 30, 'a filter that keeps being discarded is put off, and says so');
ok( $node->poll_query_until(
		'postgres',
		"SELECT state = 'ready' FROM username_bloom.server_filters
		 WHERE index_name = 'users_username_key'"),
	'it is built after the pause, unasked');
$node->answers_exactly('users', 'and is exact');

is( $session->query_safe(
		"REINDEX TABLE users; SELECT username_bloom.wait_ready('users');" x 20),
	join("\n", ('t') x 20),
	'a session that waits for each build gets it');
$session->quit;

done_testing();
