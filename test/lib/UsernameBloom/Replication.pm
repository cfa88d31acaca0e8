# Primaries with standbys that keep filters of their own.
package UsernameBloom::Replication;

use strict;
use warnings;
use Exporter qw(import);

use PostgreSQL::Test::Utils;
use UsernameBloom::Node;

our @EXPORT_OK = qw(launch_primary launch_standby btree_records);

# Standbys inherit the settings, conf among them.
sub launch_primary
{
	my ($name, %options) = @_;

	return UsernameBloom::Node->launch(
		$name,
		allows_streaming => 1,
		%options,
		conf => "username_bloom.standby = on
			max_prepared_transactions = 10
			max_connections = 30
			shared_buffers = 32MB
			wal_keep_size = 256MB
			wal_retrieve_retry_interval = 100ms
			" . ($options{conf} // ''));
}

# A running hot standby that streams from the given node
sub launch_standby
{
	my ($name, $upstream, %options) = @_;
	my $standby = UsernameBloom::Node->new($name);

	$upstream->backup($name);
	$standby->init_from_backup($upstream, $name, has_streaming => 1);
	$standby->append_conf('postgresql.conf', $options{conf} // '');
	$standby->start;
	return $standby;
}

# pg_waldump's lines for the B-tree records written since a WAL position
sub btree_records
{
	my ($node, $start) = @_;
	my ($records) = run_command(
		[
			'pg_waldump', '--rmgr=Btree',
			"--start=$start", '--end=' . $node->lsn('flush'),
			'--path=' . $node->data_dir
		]);
	return split /\n/, $records;
}

1;
