# A Citus cluster whose nodes all have the extension.
package UsernameBloom::Citus;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;
use UsernameBloom::Node;

our @EXPORT_OK = qw(launch_citus);

# Returns a coordinator and two workers, which talk over Unix sockets.  Skips
# the whole test if Citus is not installed.
sub launch_citus
{
	my ($sharedir) = run_command([ 'pg_config', '--sharedir' ]);
	plan skip_all => 'Citus is not installed'
	  unless -e "$sharedir/extension/citus.control";

	my ($coordinator, @workers) =
	  map { _start_node($_) } qw(coordinator worker1 worker2);
	my $host = $coordinator->host;

	$coordinator->sql(
		join ';',
		'CREATE EXTENSION username_bloom',
		"SELECT citus_set_coordinator_host('$host', ${\ $coordinator->port})",
		map { "SELECT citus_add_node('$host', ${\ $_->port})" } @workers);
	return ($coordinator, @workers);
}

sub _start_node
{
	my ($name) = @_;
	my $node = UsernameBloom::Node->new($name);

	$node->init;

	# Citus insists on being first in the list.
	$node->append_conf(
		'postgresql.conf', "
		shared_preload_libraries = 'citus, username_bloom'
		max_connections = 50
		wal_level = logical
		max_wal_senders = 10
		client_min_messages = warning
		citus.enable_statistics_collection = off
		citus.local_hostname = '${\ $node->host}'
		citus.node_conninfo = 'sslmode=prefer'
		citus.shard_count = 4");
	$node->start;
	$node->sql('CREATE EXTENSION citus');
	return $node;
}

1;
