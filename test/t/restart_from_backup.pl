# A copy of the data folder carries the saved filters along.  Recovery adds
# names that they lack, although the checkpoint matches.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $primary = UsernameBloom::Node->launch(
	'primary',
	allows_streaming => 1,
	has_archiving => 1);
$primary->create_users('users', 5000);
$primary->attach('users');
$primary->stop;
$primary->backup_fs_cold('cold');
$primary->start;

$primary->add_users('users', 5001, 6000);
$primary->sql("SELECT pg_create_restore_point('before_the_purge')");
$primary->sql('DELETE FROM users WHERE length(username) = 7');
my $segment = $primary->sql('SELECT pg_walfile_name(pg_switch_wal())');
$primary->wait_until(
	"SELECT last_archived_wal >= '$segment' FROM pg_stat_archiver");

sub cold_copy
{
	my ($name, %options) = @_;
	my $copy = UsernameBloom::Node->new($name);

	$copy->init_from_backup($primary, 'cold', %options);
	$copy->append_conf('postgresql.conf', 'archive_mode = off');
	ok(-s $copy->saved_copy, "$name: the cold copy holds the saved filters");
	return $copy;
}

my $standby = cold_copy('standby', has_streaming => 1);
$standby->start;
$primary->wait_for_catchup($standby);
$standby->answers_exactly(
	'users',
	'a standby answers from the index',
	in_use => 0);
like(
	$standby->status('users', 'reason'),
	qr/username_bloom\.standby/,
	'and its view names the setting');
ok(!-e $standby->saved_copy, 'a standby removes the saved copy');
$standby->stop;
ok(!-e $standby->saved_copy, 'a standby saves nothing');

$standby->start;
my $offset = $standby->log_end;
$standby->promote;
$standby->wait_for_build('users', $offset);
$standby->answers_exactly('users', 'promotion brings a new filter, unasked');
$standby->stop;

my $restored = cold_copy('restored', has_restoring => 1, standby => 0);
$restored->append_conf(
	'postgresql.conf', "recovery_target_name = 'before_the_purge'
	recovery_target_action = promote");
$restored->start;
$restored->wait_until('SELECT NOT pg_is_in_recovery()');
$restored->wait_ready('users');
is($restored->status('users', 'builds, (SELECT count(*) FROM users)'),
	'1|6000', 'point-in-time recovery ends with a build');
$restored->answers_exactly('users', 'which holds the replayed names');
$restored->stop;

my $clone = cold_copy('clone');
$clone->start;
$clone->wait_ready('users');
is($clone->status('users', 'builds'),
	0, 'a cold copy that replays nothing may use the saved filters');
$clone->answers_exactly('users', 'and answers exactly');

done_testing();
