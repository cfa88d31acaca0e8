# Filters stay within max_memory and max_filters, and say when those are short.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'username_bloom.max_memory = 256kB
	username_bloom.max_filters = 2');
$node->create_users($_, 5000) for qw(users teams);
$node->create_users('groups', 4000);

# 180 kB: one copy fits, and two do not.
$node->attach('users', arguments => 'capacity => 150000');
my $size = $node->status('users', 'size_bytes');
is( $node->pool('max_bytes, used_bytes, free_bytes, max_filters, filters'),
	join('|', 256 * 1024, $size, 256 * 1024 - $size, 2, 1),
	'the pool view adds up');
$node->sql("SELECT username_bloom.rebuild('users')");
$node->wait_ready('users');
is($node->status('users', 'builds, size_bytes, reason IS NULL'),
	"2|$size|t", 'with no room for two copies, the rebuild is in place');
$node->answers_exactly('users', 'and loses nothing');

$node->attach('teams', arguments => 'capacity => 150000');
like(
	$node->status('teams', 'state, reason'),
	qr/^ready\|.*username_bloom\.max_memory/,
	'with no room for its capacity, a filter says so');
$node->wait_ready('users');
is($node->pool('free_bytes'), 0, 'and uses what there is');
$node->answers_exactly('teams', 'the memory-limited filter is exact');

$node->sql("SELECT username_bloom.attach('groups', capacity => 150000)");
$node->wait_for_status('groups', "state = 'bypassed'");
like(
	$node->status('groups', 'reason'),
	qr/username_bloom\.max_filters/,
	'with no slot, the view names the setting');
$node->add_users('groups', 4001, 4100);
$node->answers_exactly('groups', 'with no slot, the index answers',
	in_use => 0);

my $offset = $node->log_end;
$node->sql('DROP TABLE teams');
$node->wait_for_build('groups', $offset);
$node->answers_exactly('groups', 'a slot that comes free is taken, unasked');

$offset = $node->log_end;
$node->sql('DROP TABLE users');
$node->wait_for_build('groups', $offset);
$node->wait_ready('groups');
is($node->status('groups', 'reason IS NULL, capacity'),
	't|150000', 'a memory-limited filter grows when memory comes free');

$node->attach('groups', arguments => 'capacity => 10000000');
is($node->pool('free_bytes'), 0, 'no filter passes max_memory');

# 256 kB hold 211,000 names at 1%.
$node->attach('groups');
$node->add_users('groups', 4101, 300_000);
$node->wait_for_status('groups', 'size_bytes = 256 * 1024');
$node->wait_ready('groups');
like(
	$node->status('groups', 'state, reason'),
	qr/^ready\|.*username_bloom\.max_memory/,
	'a filter that has outgrown the pool says so');
my $estimated = $node->status('groups', 'estimated_rate');
cmp_ok($estimated, '>', 0.02, 'it admits to a worse rate');
cmp_ok(abs($node->measured_rate('groups') / $estimated - 1),
	'<', 0.2, 'which is the rate that it gives');

my $builds = $node->status('groups', 'builds');
$node->add_users('groups', 300_001, 310_000);
$node->wait_ready('groups');
is($node->status('groups', 'builds'),
	$builds, 'it is not rebuilt for room that is not there');
is($node->sql("SELECT username_bloom.verify('groups')"),
	0, 'it still holds every name');

$node->append_conf('postgresql.conf', 'username_bloom.max_memory = 2MB');
$offset = $node->log_end;
$node->restart;
$node->wait_for_build('groups', $offset);
is($node->status('groups', 'reason IS NULL, estimated_rate < 0.01'),
	't|t', 'raising max_memory is all that it takes');

$node->append_conf('postgresql.conf', 'username_bloom.max_memory = 0');
$node->restart;
$node->wait_for_status('groups', "state = 'bypassed'");
is($node->sql("SELECT username_maybe_taken_each('{user1,nobody}'::text[])"),
	'{t,f}', 'the index answers under max_memory = 0');

done_testing();
