# The copy saved at shutdown serves only the partitions whose keys it holds.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Partitions qw(attach attach_and_hold builds changes fill
  fresh_users is_exact launch_realms restart_realms sign_ups sql_of wait_ready);

my ($node, $writer) = launch_realms();
my $reader = $node->session;

sub restart
{
	$reader->quit;
	$writer = restart_realms();
	$reader = $node->session;
	return;
}

fresh_users('by name');
$writer->query_safe(sql_of((changes())[$_], 13 + $_)) for 0 .. 5;
wait_ready($reader);
restart();
wait_ready($reader);
is(builds($reader), 0, 'the saved copy is used after partitions have changed');
$writer->query_safe(sign_ups());
is_exact($reader, 'it is exact', 'realm IN (11, 17, 23, 28)');

# This partition has the same index file as when the filter last held it.
$writer->query_safe('ALTER TABLE users DETACH PARTITION users_18');
wait_ready($reader);
restart();
$writer->query_safe('BEGIN;' . fill(18, 3) . attach(18));
is_exact($writer, 'the saved copy does not serve a partition that was away');
$writer->query_safe('COMMIT');
wait_ready($reader);
is_exact($reader, 'that partition is added again', 'realm = 18');

attach_and_hold(24);
restart();
is_exact($reader, 'the saved copy does not serve a partition that it lacks');
$writer->query_safe(q{ROLLBACK PREPARED 'hold'});
wait_ready($reader);
is_exact($reader, 'that partition is added after the restart', 'realm = 24');
$_->quit for $writer, $reader;

done_testing();
