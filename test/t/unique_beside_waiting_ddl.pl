# A name's holder replaces its row while a rival and a command are held up, and
# one of them waits for the holder.  There is no deadlock.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

# Without the filter, the rival searches every partition.
my $node =
  UsernameBloom::Node->launch('main', conf => 'username_bloom.enabled = off');

$node->sql(
	q{CREATE TABLE users (id int, username text) PARTITION BY LIST (id);
	CREATE TABLE users_1 PARTITION OF users FOR VALUES IN (1);
	CREATE TABLE users_2 PARTITION OF users FOR VALUES IN (2);
	CREATE TABLE users_3 PARTITION OF users FOR VALUES IN (3);
	CREATE TABLE guests (LIKE users);
	CREATE INDEX users_name ON users (username);
	SELECT username_bloom.add_unique('users_name')});

# A new session, once its statement waits for a lock
sub blocked
{
	my ($statement) = @_;
	my $session = $node->session;
	my $pid = $session->query_safe('SELECT pg_backend_pid()');

	$session->query_until(qr/sent/, "\\echo sent\n$statement;\n");
	$node->wait_until("SELECT cardinality(pg_blocking_pids($pid)) > 0");
	return $session;
}

sub sqlstate
{
	my ($session) = @_;
	my ($output) = $session->query('\echo :SQLSTATE');

	$session->quit;
	return $output;
}

for my $command (
	'VACUUM FULL users_1',
	'REINDEX INDEX users_1_username_idx',
	'ALTER TABLE users ATTACH PARTITION guests FOR VALUES IN (4)')
{
	my $holder = $node->session;

	$node->sql(q{TRUNCATE users; INSERT INTO users VALUES (2, 'ada')});
	$holder->query_safe(
		q{BEGIN; SELECT count(*) FROM users WHERE username = 'ada';
		UPDATE users_2 SET username = 'ada'});

	my $migrator = blocked($command);
	my $rival = blocked(q{INSERT INTO users_3 VALUES (3, 'ada')});

	$holder->query(
		q{DELETE FROM users_2\; INSERT INTO users_2 VALUES (2, 'ada')\; COMMIT}
	);
	is(sqlstate($holder), '00000', "beside $command, the holder commits");
	is(sqlstate($migrator), '00000', 'the command succeeds');
	is(sqlstate($rival), '23505', 'and the rival is refused');
}

# The rival's partition gets another index while the rival waits for the holder.
{
	my ($reader, $holder) = map { $node->session } 1 .. 2;

	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	my $migrator = blocked('REINDEX INDEX CONCURRENTLY users_3_username_idx');

	$holder->query_safe('BEGIN; DELETE FROM users_2');
	my $rival = blocked(q{INSERT INTO users_3 VALUES (3, 'ada')});

	$reader->quit;
	$node->wait_until(
		q{SELECT to_regclass('users_3_username_idx_ccold') IS NOT NULL});
	$holder->query(q{INSERT INTO users_2 VALUES (2, 'ada')\; COMMIT});
	is(sqlstate($holder), '00000',
		'beside REINDEX CONCURRENTLY, the holder commits');
	is(sqlstate($rival), '23505', 'and the rival is refused');
	is(sqlstate($migrator), '00000', 'the command succeeds');
}

# COPY has no slot to give the check, so its row is found by its position.
{
	my $holder = $node->session;

	$node->sql('CREATE TABLE visitors (LIKE users)');
	$holder->query_safe(
		'BEGIN; ALTER TABLE users ATTACH PARTITION visitors FOR VALUES IN (5)');
	my $rival = blocked(q{COPY users_1 FROM PROGRAM 'echo 1,bob' (FORMAT csv)});

	$holder->query(q{INSERT INTO users VALUES (2, 'bob')\; COMMIT});
	is(sqlstate($holder), '00000',
		'the command that a COPY waits for can take its name');
	is(sqlstate($rival), '23505', 'and the COPY is refused');
}

# A DETACH that was cancelled stays pending, and its partition's writers are still checked.
{
	my $holder = $node->session;

	$node->sql(
		q{ALTER TABLE users ADD email text;
		CREATE INDEX users_of_email ON users (email);
		SELECT username_bloom.add_unique('users_of_email')});
	$holder->query_safe('BEGIN; SELECT count(*) FROM users');
	my $migrator =
	  blocked('ALTER TABLE users DETACH PARTITION users_3 CONCURRENTLY');

	$node->sql(
		q{SELECT pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted});
	is(sqlstate($migrator), '57014', 'a DETACH is cancelled');
	$holder->query_safe('COMMIT');
	is( $node->sql(
			q{SELECT username_bloom.is_unique('users_name');
			SELECT username_bloom.add_unique('users_name')}),
		"t\nusers_name",
		'the key is still unique, and can be added again');

	$holder->query_safe(q{BEGIN; INSERT INTO users VALUES (1, 'cy', 'first')});
	my $rival = blocked(q{INSERT INTO users_3 VALUES (3, 'cy', 'second')});

	$holder->query(q{INSERT INTO users VALUES (1, 'di', 'second')\; COMMIT});
	is(sqlstate($holder), '00000',
		"a name's holder can take its rival's other key");
	is(sqlstate($rival), '23505', 'and the rival is refused');

	$node->sql(
		q{CREATE INDEX users_pair ON users (username, email);
		SELECT username_bloom.add_unique('users_pair')});
	is($node->sql(q{SELECT username_bloom.is_unique('users_pair')}),
		't', 'a key that is added meanwhile does without that partition');
}

done_testing();
