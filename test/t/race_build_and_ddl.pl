# A build misses no name, whatever other sessions do to the index meanwhile.
use strict;
use warnings;

use Test::More;
use UsernameBloom::HeldBuild;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;
use UsernameBloom::Pgbench;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'max_prepared_transactions = 2
		shared_buffers = 64MB
		autovacuum = off
		log_statement = none');

$node->create_users('users', 1000);
$node->attach('users');

sub rebuild_ends
{
	my ($test_name) = @_;
	my $builds = $node->status('users', 'builds');

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$node->sql(q{SELECT username_bloom.rebuild('users')});
	$node->wait_ready('users');
	return cmp_ok($node->status('users', 'builds'), '>', $builds, $test_name);
}

sub prepare
{
	my ($sql) = @_;
	return $node->sql("BEGIN; $sql; PREPARE TRANSACTION 'pending'");
}

sub commit_prepared
{
	my ($what) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$node->sql(q{COMMIT PREPARED 'pending'});
	$node->answers_exactly('users', "$what: exact at once", in_use => undef);
	$node->wait_ready('users');
	$node->answers_exactly('users', "$what: and the filter holds its name");
	return;
}

prepare(q{INSERT INTO users VALUES ('prepared')});
rebuild_ends('a build passes a prepared insert');
commit_prepared('a prepared insert');

# After a crash only the transaction's locks tell of what it has done.
for my $crash (0, 1)
{
	my $what = 'a prepared DISABLE TRIGGER' . ($crash ? ' after a crash' : '');

	prepare(
		"ALTER TABLE users DISABLE TRIGGER ALL;
		 INSERT INTO users VALUES ('unseen $crash');
		 ALTER TABLE users
			ENABLE ALWAYS TRIGGER username_bloom_default_users_username_key");
	if ($crash)
	{
		$node->stop('immediate');
		$node->start;
	}
	my $retry = UsernameBloom::PausePoint->arm($node, 'worker-retries-lock');

	$node->sql(q{SELECT username_bloom.rebuild('users')});
	$retry->wait_for_arrival;
	is($node->status('users', 'state, size_bytes, build_progress IS NULL'),
		'building|0|t', "a build waits for $what");
	$retry->release;
	commit_prepared($what);
}

{
	my ($writer, $gate) = map { $node->session } 1, 2;

	$gate->query_safe('SELECT pg_advisory_lock(1)');
	$writer->query_until(
		qr/started/, q{\echo started
		INSERT INTO users SELECT 'slow' || i FROM generate_series(1, 20) i
		WHERE i <> 10 OR pg_advisory_xact_lock(1) IS NOT NULL;
		});
	$node->wait_until('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
	rebuild_ends('a build passes a running INSERT');
	$_->quit for $gate, $writer;
	is($node->sql(q{SELECT count(*) FROM users WHERE username ^@ 'slow'}),
		20, 'which then ends');
	$node->answers_exactly('users',
		'and has added its names to the new filter');
}

# A few names to a page, with multiples of 1000 in them to leave room between
my $WIDE_NAMES = q{INSERT INTO wide SELECT rpad(to_char(%s, 'FM00000000'), 200)
	FROM generate_series(%s) i};
my $PAGES = q{SELECT pg_relation_size('wide_key') / 8192};

sub create_wide_table
{
	my ($kind) = @_;

	$node->sql(
		"DROP TABLE IF EXISTS wide; CREATE $kind TABLE wide (username text COLLATE \"C\");"
		  . sprintf($WIDE_NAMES, 'i * 1000', '1, 12000') . ';
		 CREATE UNIQUE INDEX wide_key ON wide (username) WITH (fillfactor = 10)');
	$node->attach('wide');
	return;
}

# A page is recycled once no transaction from before its deletion is left.
sub delete_pages
{
	my ($from, $to) = @_;

	$node->sql(
		"DELETE FROM wide WHERE left(username, 8)::int / 1000 BETWEEN $from AND $to;"
		  . 'VACUUM (INDEX_CLEANUP on) wide; SELECT pg_current_xact_id();' x 2);
	return;
}

# Adds 40 names just below each eighth old one, which moves that to a new page.
sub split_pages
{
	my ($from, $to) = @_;

	$node->sql(
		sprintf $WIDE_NAMES,
		"($from + i / 40 * 8) * 1000 - 1 - i % 40",
		"0, ($to - $from) * 5");
	return;
}

# The lock lets this build end, but no other begin and cover up its faults.
sub build_survives
{
	my ($event, $disturb) = @_;
	my $build = UsernameBloom::HeldBuild->new($node, 'wide');
	my $worker = $build->worker;
	my $locker = $node->session;
	my $offset = $node->log_end;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$disturb->();
	$locker->query_safe('BEGIN; LOCK wide IN SHARE MODE');
	$build->resume;
	$node->wait_for_log(qr/\[$worker\] LOG: .* built /, $offset);
	$node->answers_exactly('wide', "a build misses no name when $event");
	$locker->quit;
	return;
}

for my $kind ('', 'UNLOGGED')
{
	my $index = $kind ? 'an unlogged index' : 'a logged index';

	create_wide_table($kind);
	delete_pages(1, 1000);
	build_survives(
		"splits move keys ahead of it to blocks behind it, in $index",
		sub {
			my $pages = $node->sql($PAGES);

			split_pages(10_000, 11_000);
			is($node->sql($PAGES), $pages, 'the splits reuse deleted pages');
		});
}

create_wide_table('');
build_survives(
	'the pages around it are deleted and recycled',
	sub {
		my $place = $node->status('wide', '(build_progress * 12000)::int');

		delete_pages($place - 1200, $place + 800);
		my $pages = $node->sql($PAGES);

		# These need half as many pages again as were deleted.
		$node->sql(sprintf $WIDE_NAMES, 'i * 1000', '12001, 15000');
		my $growth = $node->sql($PAGES) / $pages;
		ok($growth > 1 && $growth < 1.15, 'the deleted pages are all reused');
	});

{
	create_wide_table('');
	my $build = UsernameBloom::HeldBuild->new($node, 'wide');

	$node->sql(
		q{BEGIN; ALTER TABLE wide DISABLE TRIGGER ALL; INSERT INTO wide VALUES ('0');
		  ALTER TABLE wide ENABLE ALWAYS TRIGGER username_bloom_wide_key; COMMIT});
	$build->resume;
	$node->wait_ready('wide');
	$node->answers_exactly('wide',
		'a name that slips in behind a build, past the trigger, is found');
}

# With few bits, writers meet on the same words.
$node->sql('CREATE TABLE crowded (username text UNIQUE)');
$node->attach('crowded', arguments => 'capacity => 100');
my $writers = UsernameBloom::Pgbench->start(
	$node, <<'SQL',
WITH added AS (
	INSERT INTO crowded SELECT gen_random_uuid() FROM generate_series(1, 10)
	RETURNING username)
SELECT array_agg(username) AS names FROM added \gset
SELECT 1 / (true = ALL (username_maybe_taken_each('crowded', :names::text[])))::int;
SELECT username_bloom.rebuild('crowded');
SQL
	qw(--client=8 --jobs=2 --rate=1000 --time=3600 --protocol=prepared));
$node->wait_for_status('crowded', 'builds > 20 AND names > 5000');
is($writers->stop, '',
	'8 writers on a small filter lose no bit during rebuilds');
$node->wait_ready('crowded');
$node->answers_exactly('crowded', 'and the last one has every name');

done_testing();
