# A build that stands still part of the way through its index.
package UsernameBloom::HeldBuild;

use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils;

my %stopped_workers;

# A stopped worker would keep its server from shutting down.
END { kill 'CONT', keys %stopped_workers }

# Takes the lock between two of the build's transactions.  A build may end
# before that happens, and then another one is tried.
sub _lock_out_a_build
{
	my ($session, $table) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $filter =
	  "FROM username_bloom.filters WHERE table_name = '$table'::regclass";

	while (time < $deadline)
	{
		my $output = $session->query_safe(
			"SELECT username_bloom.wait_ready('$table') \\gset
			 SELECT builds $filter \\gset
			 SELECT username_bloom.rebuild('$table') \\gset
			 SELECT set_config('test.builds', :'builds', false) \\gset
			 BEGIN;
			 DO \$\$ BEGIN
				WHILE (SELECT builds = current_setting('test.builds')::int
					OR build_progress < 0.1 $filter) LOOP
				END LOOP;
			 END \$\$;
			 LOCK $table;
			 SELECT build_progress BETWEEN 0.1 AND 0.7 $filter");
		return if $output eq 't';
		$session->query_safe('COMMIT');
	}
	croak "could not catch a build of $table";
}

# The table is not locked once this returns, so anything may be done to it.
sub new
{
	my ($class, $node, $table) = @_;
	my $session = $node->session;
	my $napping = q{SELECT pg_stat_clear_snapshot() \gset
		SELECT pid FROM pg_stat_activity
		WHERE backend_type = 'username_bloom worker' AND wait_event_type = 'Extension'};
	my $worker;

	_lock_out_a_build($session, $table);
	until ($worker && $session->query_safe($napping))
	{
		kill 'CONT', $worker if $worker;
		$worker = $session->query_safe($napping);
		kill 'STOP', $worker if $worker;
	}
	$stopped_workers{$worker} = 1;
	$session->query_safe('COMMIT');
	$session->quit;
	return bless { worker => $worker }, $class;
}

sub resume
{
	my ($self) = @_;

	kill 'CONT', $self->{worker};
	delete $stopped_workers{ $self->{worker} };
	return;
}

1;
