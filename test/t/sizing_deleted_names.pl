# Deleted names are free at once, and leave the filter after VACUUM.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main',
	conf => "autovacuum_naptime = 1s\nautovacuum_vacuum_cost_delay = 0");

sub create_attached
{
	my ($table, $count) = @_;

	$node->create_users($table, 0);
	$node->sql("ALTER TABLE $table SET (autovacuum_enabled = off)");
	$node->add_users($table, 1, $count);
	$node->attach($table);
	return;
}

# The share of user1 to user<count> that the filter still passes
sub lingering
{
	my ($table, $count) = @_;

	return $node->sql(
		"SELECT avg(username_bloom.might_contain('$table', 'user' || i)::int)
		 FROM generate_series(1, $count) i");
}

sub up_to
{
	my ($count) = @_;
	return "WHERE substr(username, 5)::int <= $count";
}

# Returns once a worker has been through all the filters.  That is certain once
# the next worker run has reached the sentinel.
sub wait_for_worker_run
{
	for (1 .. 2)
	{
		$node->sql("SELECT username_bloom.rebuild('sentinel')");
		$node->wait_ready('sentinel');
	}
	return;
}

# A worker's or autovacuum's snapshot could keep the rows for a moment longer.
sub vacuum
{
	my ($table) = @_;

	$node->wait_until(
		'SELECT count(backend_xmin) = 0 FROM pg_stat_activity
		 WHERE pid <> pg_backend_pid()');
	$node->sql("VACUUM $table");
	return;
}

sub names_removed_by
{
	my ($table, $action, $test_name) = @_;
	my $offset = $node->log_end;

	$action->($table);
	$node->wait_for_build($table, $offset);
	cmp_ok(lingering($table, 10_000), '<', 0.02, $test_name);
	$node->answers_exactly($table, "$table: the other names are kept");
	return;
}

create_attached($_, 20_000) for qw(idle users renamed unattended);
create_attached('sentinel', 1);

$node->sql('DELETE FROM users ' . up_to(1000));
vacuum('users');
wait_for_worker_run();
is($node->status('users', 'builds'), 1, 'a few deleted names cause no build');

my $reader = $node->session;
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->sql('DELETE FROM users ' . up_to(12_000));
cmp_ok(lingering('users', 12_000), '==', 1, 'deleted names stay in the bits');
$node->answers_exactly(
	'users',
	'but are free at once',
	names => "SELECT 'user' || i FROM generate_series(1, 50000) i");

for (1 .. 3)
{
	$node->sql('VACUUM users; ANALYZE users');
	wait_for_worker_run();
}
is($node->status('users', 'builds'),
	1, 'no build is spent on names that a snapshot still holds');
is($reader->query_safe("SELECT username_maybe_taken('users', 'user5000')"),
	't', 'and that snapshot still sees them');
$reader->quit;

names_removed_by('users', \&vacuum, 'VACUUM removes deleted names');
is($node->status('users', 'names'), 8000, 'the view counts what is left');

$node->sql('UPDATE renamed SET username = upper(username)');
names_removed_by('renamed', \&vacuum,
	'VACUUM removes the old names of renamed users');

$node->sql('DELETE FROM unattended ' . up_to(12_000));
names_removed_by(
	'unattended',
	sub { $node->sql('ALTER TABLE unattended RESET (autovacuum_enabled)') },
	'autovacuum removes deleted names');

create_attached('emptied', 250_000);
my $size = $node->status('emptied', 'size_bytes');
$node->sql('DELETE FROM emptied ' . up_to(240_000));
names_removed_by('emptied', \&vacuum,
	'they are removed from a large filter too');
cmp_ok($node->status('emptied', 'size_bytes'),
	'<', $size / 3, 'a filter that is far too big shrinks');

$node->sql('VACUUM ANALYZE');
wait_for_worker_run();
is($node->status('idle', 'builds'), 1, 'an idle table is never rebuilt');
is($node->status('users', 'builds'),
	2, 'nor one whose deleted names have been removed');

done_testing();
