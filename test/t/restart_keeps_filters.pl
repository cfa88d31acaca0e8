# A clean restart keeps the filters.  After any other they are built again.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node =
  UsernameBloom::Node->launch('main', conf => 'restart_after_crash = on');
my $signed_up = 3000;
$node->create_users('users', $signed_up);
$node->attach('users');

# Names that no earlier saved copy holds
sub sign_up_more
{
	$node->add_users('users', $signed_up + 1, $signed_up + 500);
	$signed_up += 500;
	return;
}

sub is_rebuilt_unasked
{
	my ($offset, $occasion) = @_;

	$node->wait_for_build('users', $offset);
	is($node->status('users', 'state, builds'),
		'ready|1', "$occasion: the filter is rebuilt before anyone asks");
	$node->answers_exactly('users', "$occasion: no name is lost");
	return;
}

my $lasting = 'names, capacity, size_bytes, hashes, fill, last_build_at';
for my $mode (qw(fast smart))
{
	sign_up_more();
	my $before = $node->status('users', $lasting);
	$node->stop($mode);
	ok(-s $node->saved_copy, "a $mode stop saves the filters");

	$node->start;
	ok(!-e $node->saved_copy, 'the start removes the saved copy');
	$node->answers_exactly(
		'users',
		'the first answers are exact',
		in_use => undef);
	$node->wait_ready('users');
	is($node->status('users', "builds, $lasting"),
		"0|$before", 'the same filter is ready without a scan');
	sign_up_more();
	$node->answers_exactly('users', 'it is in use, and takes new names');
}

$node->restart;
$node->restart;
$node->wait_ready('users');
is($node->status('users', 'builds'),
	0, 'the filter outlasts a run in which nobody connects');

sign_up_more();
$node->stop('immediate');
ok(!-e $node->saved_copy, 'an immediate stop saves nothing');
my $offset = $node->log_end;
$node->start;
is_rebuilt_unasked($offset, 'after an immediate stop');

# The checkpoint is still the one that the last saved copy was made at.
$node->restart;
sign_up_more();
$offset = $node->log_end;
my $victim = $node->session;
kill 'KILL', $victim->query_safe('SELECT pg_backend_pid()');
$victim->quit;
$node->wait_for_log(qr/ready to accept connections/, $offset);
is_rebuilt_unasked($offset, 'after a backend has crashed');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
sign_up_more();
$node->stop;
ok(-s $node->saved_copy, 'a run without the library leaves a stale copy');
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'username_bloom'");
$offset = $node->log_end;
$node->start;
is_rebuilt_unasked($offset, 'after a run without the library');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
sign_up_more();
$node->stop('immediate');
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'username_bloom'");
$offset = $node->log_end;
$node->start;
is_rebuilt_unasked($offset, 'after a crash without the library');

$node->sql(
	'CREATE UNLOGGED TABLE guests (LIKE users INCLUDING ALL);
	 INSERT INTO guests TABLE users');
$node->attach('guests');
$node->restart;
$node->wait_ready('guests');
is($node->status('guests', 'builds'),
	0, 'the filter of an unlogged table is saved too');
$node->answers_exactly('guests', 'and answers exactly');

$node->stop('immediate');
$node->start;
$node->sql("INSERT INTO guests VALUES ('after_the_crash')");
$node->wait_ready('guests');
$node->answers_exactly(
	'guests',
	'a crash empties an unlogged table and its filter',
	names => 'TABLE users UNION ALL TABLE guests');

done_testing();
