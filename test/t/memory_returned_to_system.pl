# Memory that no filter holds goes back to the operating system, and a reader or
# writer that comes late to it does no harm.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

plan skip_all => 'only Linux takes the memory back' if $^O ne 'linux';

my $MB = 1024 * 1024;
my $node = UsernameBloom::Node->launch('main',
	conf => "username_bloom.max_memory = 64MB\nhuge_pages = off");

# Each session has the pool's pages that it touched in its own mapping of the
# server's segment.  It loses one from there only when the kernel frees the page.
sub mapped_bytes
{
	my ($session) = @_;

	return $session->query_safe(
		q{SELECT 1024 * substring(pg_read_file('/proc/self/status')
			FROM 'RssShmem:\s*(\d+)')::bigint});
}

# Has the session touch all of a filter's pages.
sub read_filter
{
	my ($session, $table) = @_;

	$session->query_safe(
		"SELECT count(*) FILTER (WHERE username_bloom.might_contain(
			'$table'::regclass, 'nobody_' || i))
		 FROM generate_series(1, 50000) i");
	return;
}

# One test: the action frees 90% of the pages that the table's filter had.
sub frees_pages
{
	my ($table, $action, $test_name) = @_;
	my $size = $node->status($table, 'size_bytes');
	my $session = $node->session;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	read_filter($session, $table);
	my $before = mapped_bytes($session);
	$action->();
	usleep(10_000)
	  while $before - mapped_bytes($session) < 0.9 * $size && time < $deadline;
	cmp_ok($before - mapped_bytes($session), '>=', 0.9 * $size, $test_name);
	$session->quit;
	return;
}

sub attach
{
	my ($table, $megabytes) = @_;
	my $capacity = int($megabytes * $MB / 1.246);

	$node->attach($table, arguments => "capacity => $capacity");
	return;
}

sub detach
{
	my ($table) = @_;

	$node->sql("SELECT username_bloom.detach('$table')");
	return;
}

sub rebuild
{
	my ($table) = @_;

	$node->sql("SELECT username_bloom.rebuild('$table')");
	$node->wait_ready($table);
	return;
}

# The neighbours are so full that losing any block of theirs loses a name.
$node->create_users($_, 5000) for qw(below users above other);
$node->attach('below', arguments => 'capacity => 5000');
attach('users', 16);
$node->attach('above', arguments => 'capacity => 5000');

frees_pages('users', sub { rebuild('users') }, 'a rebuild frees the old bits');
$node->answers_exactly($_, "$_ is exact beside the freed pages")
  for qw(below users above);
frees_pages('users', sub { attach('users', 8) }, 'so does a smaller capacity');
frees_pages('users', sub { detach('users') }, 'so does detach');
detach($_) for qw(below above);
$node->wait_until('SELECT used_bytes = 0 FROM username_bloom.pool');

# The pool is: 30 MB free, users, 26 MB free.  Only a move makes room for 32 MB,
# and the build is cancelled so that it does not take the old pages.
attach('other', 30);
attach('users', 8);
detach('other');
$node->wait_until('SELECT filters = 1 FROM username_bloom.pool');
frees_pages(
	'users',
	sub {
		my $pause = UsernameBloom::PausePoint->arm($node, 'build-publishes');

		$node->sql(
			"SELECT username_bloom.attach('other', capacity => 27000000)");
		$pause->wait_for_arrival;
		detach('other');
		$pause->release;
	},
	'so does a move');
is($node->status('users', 'builds'), 1, 'the moved filter was not rebuilt');
$node->answers_exactly('users', 'and is exact');

# Each of these stops with the address of bits that are then freed.
for my $case (
	[ 'lookup-reads-bits', "SELECT username_maybe_taken('users', 'user1')" ],
	[ 'writer-sets-bits', "INSERT INTO users VALUES ('late') RETURNING true" ])
{
	my ($point, $statement) = @{$case};
	my $session = $node->session;
	my $pause;

	frees_pages(
		'users',
		sub {
			$pause = UsernameBloom::PausePoint->arm($node, $point);
			$session->query_until(qr/sent/,
				"\\echo sent\n$statement AS result \\gset\n");
			$pause->wait_for_arrival;
			rebuild('users');
		},
		"pages are freed under a process at $point");
	$pause->release;
	is($session->query_safe("SELECT :'result'"), 't', 'which then succeeds');
	$node->answers_exactly('users', 'and leaves the filter exact');
	$session->quit;
}

# A build must not get pages that the launcher has listed as free.
{
	# A build first gets here for its sample, before it reserves memory.
	my $pause = UsernameBloom::PausePoint->arm($node, 'build-locks-index');

	$node->sql("SELECT username_bloom.attach('other')");
	$pause->wait_for_arrival;
	my $launcher =
	  UsernameBloom::PausePoint->arm($node, 'launcher-discards-pages');

	# Starting a journal advances the generation, so the launcher looks again.
	$node->sql("SELECT count(*) FROM username_bloom.export('users')");
	$launcher->wait_for_arrival;
	$pause->release;
	$node->wait_until(
		"SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE wait_event = 'username_bloom pool')
		 OR (SELECT state = 'ready' FROM username_bloom.filters
			WHERE table_name = 'other'::regclass)");
	$node->add_users('users', 5001, 6000);
	$node->answers_exactly('users', 'lookups and writes go on meanwhile');
	$launcher->release;
	$node->wait_ready('other');
	frees_pages('users', sub { detach('users') }, 'the launcher goes on');
	$node->answers_exactly('other', 'a build beside it loses no name');
}

$node->append_conf('postgresql.conf', 'shared_memory_type = sysv');
$node->restart;
attach('users', 16);
frees_pages('users', sub { detach('users') }, 'System V memory is freed too');
$node->answers_exactly('other', 'and its neighbour is exact');

done_testing();
