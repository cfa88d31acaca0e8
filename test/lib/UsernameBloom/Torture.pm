# Drives readers, writers, migrations and outages on a primary and its standby,
# and adds up how the lookups' answers compare with plain SQL's.
#
# The seed fixes what each session does, but not how the sessions interleave.
package UsernameBloom::Torture;

use strict;
use warnings;

use IO::Select;
use List::Util qw(pairs sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time);
use UsernameBloom::Torture::Actor;
use UsernameBloom::Torture::Migrations;
use UsernameBloom::Torture::Tables qw(%TABLES create_tables);
use UsernameBloom::Torture::Workload
  qw(session_prelude reader bare_lookup bare_login writer maintenance);

my $WRITERS = 3;
my $SECONDS_BETWEEN_REPORTS = 60;

# Which server goes down, and how
my @OUTAGES = pairs(
	primary => 'immediate',
	standby => 'immediate',
	primary => 'fast',
	primary => 'kill',
	primary => 'switchover',
	standby => 'fast');

# Only replay takes exclusive locks on a standby, so it is part of any deadlock.
my $RECOVERY_CONFLICT = join '|', 'deadlock detected',
  '(?:canceling statement|terminating connection) due to conflict with recovery';

# The first complaint of a client whose server goes down
my $OUTAGE_ERROR = join '|',
  map { quotemeta } (
	'terminating connection due to administrator command',
	'terminating connection due to immediate shutdown command',
	'terminating connection because of crash of another server process',
	'the database system is shutting down',
	'the database system is in recovery mode',
	'the database system is not yet accepting connections',
	'server closed the connection unexpectedly',
	'connection to server was lost',
	'" failed: No such file or directory',
	'" failed: Connection refused');

# primary and standby are running nodes; seed is an integer; only_migrations is
# a pattern for their names; reader_pause is in seconds.
sub new
{
	my ($class, %options) = @_;
	my $self = bless { %options, tallies => {}, outages => 0 }, $class;
	my $primary = $self->{primary};

	$self->{$_} = [] for qw(actors wrong errors kept not_kept);
	srand $self->{seed};
	$primary->sql(slurp_file('test/torture/schema.sql') . create_tables());
	$primary->wait_for_catchup($self->{standby});
	$self->{migrations} = UsernameBloom::Torture::Migrations->new(
		transaction_id => 'migrator',
		only => $self->{only_migrations},
		repack => $primary->sql(
			q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'}));
	$self->_add_actors;
	return $self;
}

sub _add_actor
{
	my ($self, $server, $name, $pause, $script, $prelude) = @_;

	push @{ $self->{actors} },
	  UsernameBloom::Torture::Actor->new(
		name => $name,
		server => $server,
		node => $self->{$server},
		seed => int rand 2**48,
		pause => $pause,
		prelude => sub { session_prelude($name) . ($prelude // '') },
		script => $script);
	return;
}

sub _add_actors
{
	my ($self) = @_;
	my $migrations = $self->{migrations};

	for my $server (qw(primary standby))
	{
		$self->_add_actor($server, 'reader', $self->{reader_pause},
			sub { reader(0) });
		$self->_add_actor($server, 'old-snapshot reader', 0, sub { reader(1) });
		$self->_add_actor($server, 'bare lookup', 0.005, \&bare_lookup);
		$self->_add_actor($server, 'bare login', 0.01, \&bare_login);
	}
	$_->{only_reads} = 1 for @{ $self->{actors} };
	for my $number (1 .. $WRITERS)
	{
		my $name = "writer $number";
		$self->_add_actor('primary', $name, 0.01,
			sub { writer($number, $name) });
	}
	$self->_add_actor('primary', 'maintenance', 0.1, \&maintenance);
	$self->_add_actor(
		'primary', 'migrator', 0.01,
		sub { $migrations->next_script },
		$migrations->recovery_script);
	return;
}

# Adds up a comparison's row, and describes its wrong answers, if any.
sub _add_comparison
{
	my ($self, $server, $row) = @_;
	my ($reader, $table, @counts) = split /\|/, $row, -1;
	my $verdicts = pop @counts;
	my $tally = $self->{tallies}{$server}{$table} //= {};
	my @wrong = $verdicts =~ /\bwrong:(\S+)/g;

	$self->{compared_by}{$reader} += $counts[0];
	$tally->{$_} += shift @counts for qw(compared free ruled_out);
	$tally->{$_}++ for $verdicts =~ /(\w+):/g;
	return @wrong ? "$table ($reader): " . substr("@wrong", 0, 200) : ();
}

# The same for a bare lookup, which says nothing of whether a filter is in use
sub _add_bare_lookup
{
	my ($self, $server, $row) = @_;
	my ($table, $name, $answer) = split /\|/, $row, -1;
	my $tally = $self->{tallies}{$server}{$table} //= {};

	$tally->{bare}++;
	return if $answer eq 't';
	$tally->{wrong}++;
	return "$table: $name";
}

# $expected_errors matches the errors that are expected right now.
sub _collect
{
	my ($self, $actor, $expected_errors) = @_;
	my ($script, $output) = $actor->read_output or return;
	my $server = $actor->{started_on};
	my $where =
		"$actor->{name} on the $server, during or after: "
	  . $self->{migrations}->latest
	  . "; in:\n$script";

	$self->{migrations}->note_output($output);
	push @{ $self->{wrong} },
	  map { "$_\n$where" }
	  (map { $self->_add_comparison($server, $_) }
		  $output =~ /^tally\|(.*)\n/mg),
	  (map { $self->_add_bare_lookup($server, $_) }
		  $output =~ /^bare\|(.*)\n/mg);
	$self->{tallies}{$server}{partitioned}{located}++
	  if $output =~ /Partitions: (\d+)\s+Partitions Searched: (\d+)/ && $2 < $1;

	# Without its filter, a table with several indexes may stand for none.
	$output =~ s/^.*WARNING: .* no longer stands for index .*//mg;

	my ($error) = $output =~ /^(.*\b(?:WARNING|ERROR|FATAL|PANIC|error):.*)/m
	  or return;
	return if $expected_errors && $error =~ $expected_errors;
	return if $server eq 'standby' && $error =~ $RECOVERY_CONFLICT;
	push @{ $self->{errors} }, "$output\n$where";
	return;
}

sub _collect_from
{
	my ($self, $actors, $expected_errors) = @_;
	my $pipes = IO::Select->new(
		map { [ $_->{from_psql}, $_ ] }
		grep { $_->is_busy } @$actors);

	$self->_collect($_->[1], $expected_errors) for $pipes->can_read(0.01);
	for my $actor (grep { $_->is_stuck } @$actors)
	{
		BAIL_OUT("$actor->{name} is stuck in:\n$actor->{running}");
	}
	return;
}

sub _stop_actors
{
	my ($self, $actors, $expected_errors) = @_;

	$self->_collect_from($actors, $expected_errors)
	  while grep { $_->is_busy } @$actors;
	$_->disconnect for @$actors;
	return;
}

# Starts the scripts that are due, and collects those that have ended.
sub _step
{
	my ($self) = @_;

	$_->start_script_if_due for @{ $self->{actors} };
	$self->_collect_from($self->{actors});
	return;
}

# Kills an actor's backend that is running and not waiting.  Returns once the
# postmaster has noticed.
sub _kill_a_busy_backend
{
	my ($self, $node) = @_;
	my $session = $node->session;
	my $log_end = $node->log_end;
	my $pid;

	until ($pid)
	{
		$self->_step;
		$pid = $session->query_safe(
			q{SELECT coalesce(min(pid), 0) FROM (
				SELECT pid FROM pg_stat_activity
				WHERE application_name = 'actor' AND backend_type = 'client backend'
					AND state = 'active' AND wait_event IS NULL
				ORDER BY random() LIMIT 1) busy});
	}
	$session->quit;
	kill 'KILL', $pid;
	$node->wait_for_log(qr/all server processes terminated/, $log_end);
	return;
}

# Lets the standby replay all that it has, and returns the indexes whose filters
# are ready there.  A migration can be in the way of only one of them.
sub _ready_on_standby
{
	my ($self) = @_;
	my $ready = q{FROM username_bloom.filters WHERE state = 'ready'};

	$self->{standby}->wait_until(
		'SELECT pg_last_wal_replay_lsn() >= pg_last_wal_receive_lsn()');
	$self->{standby}->wait_until("SELECT count(*) > 1 $ready");
	return split /\n/, $self->{standby}->sql("SELECT index_name $ready");
}

# Runs the readers and writers until the new primary has checked these indexes'
# filters, and notes which it kept.  One is left out if a migration was cut off
# while it held a lock or had changed the trigger.
sub _note_kept_filters
{
	my ($self, $log_end, @indexes) = @_;
	my $node = $self->{primary};
	my @actors =
	  grep { $_->{name} !~ /migrator|maintenance/ } @{ $self->{actors} };
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while (@indexes && time < $deadline)
	{
		$_->start_script_if_due for @actors;
		$self->_collect_from(\@actors);

		my %excused = map { $_ => 1 } split /\n/, $node->sql(
			q{SELECT index_name FROM username_bloom.filters
			  WHERE state = 'bypassed' OR reason ~ 'another transaction''s lock'});
		my %kept = map { $_ => 1 }
		  $node->log_since($log_end) =~ /kept the filter of index "(\w+)"/g;

		push @{ $self->{kept} }, grep { $kept{$_} } @indexes;
		@indexes = grep { !$kept{$_} && !$excused{$_} } @indexes;
	}
	push @{ $self->{not_kept} }, @indexes;
	return;
}

# Promotes the standby, whose readers stay connected, and makes the stopped
# primary its standby.
sub _swap_servers
{
	my ($self) = @_;
	my @actors = @{ $self->{actors} };

	$_->start_script_if_due for grep { $_->{server} eq 'standby' } @actors;
	$self->{standby}->promote;
	@$self{qw(primary standby)} = @$self{qw(standby primary)};
	$self->{standby}->enable_streaming($self->{primary});

	for my $actor (@actors)
	{
		$actor->{node} = $self->{primary} unless $actor->{only_reads};
		$actor->{server} =
		  $actor->{node} == $self->{primary} ? 'primary' : 'standby';
	}
	return;
}

sub _cause_outage
{
	my ($self) = @_;
	my ($server, $how) = @{ $OUTAGES[ $self->{outages}++ % @OUTAGES ] };
	my $node = $self->{$server};

	if ($how eq 'kill')
	{
		$self->_kill_a_busy_backend($node);
	}
	elsif ($how eq 'switchover')
	{
		# A fast shutdown sends all WAL to a standby that is streaming.
		$node->wait_for_catchup($self->{standby}, 'write');
		$node->stop('fast');
	}
	else
	{
		$node->stop($how);
	}
	$self->_stop_actors(
		[ grep { $_->{server} eq $server } @{ $self->{actors} } ],
		$OUTAGE_ERROR);
	if ($how eq 'switchover')
	{
		my @ready = $self->_ready_on_standby;
		my $log_end = $self->{standby}->log_end;

		$self->_swap_servers;
		$node->start;
		$self->_note_kept_filters($log_end, @ready);
		return;
	}
	$how eq 'kill' ? $node->wait_for_connections : $node->start;
	return;
}

# A count over the given servers, or over both
sub total
{
	my ($self, $count, @servers) = @_;

	@servers = qw(primary standby) unless @servers;
	return sum0 map { $_->{$count} // 0 }
	  map { values %{ $self->{tallies}{$_} } } @servers;
}

# The servers on which a table has a filter
sub servers_of
{
	my ($self, $table) = @_;
	return 'primary', $TABLES{$table}{primary_only} ? () : 'standby';
}

# True once there have been bare lookups, and comparisons in which names were
# taken and the filter ruled others out.
sub has_read
{
	my ($self, $server, $table) = @_;
	my $tally = $self->{tallies}{$server}{$table} // {};

	return
		 $tally->{bare}
	  && $tally->{ruled_out}
	  && $tally->{free} < $tally->{compared};
}

# Readers pick tables at random, so a short run may not have reached them all.
sub _has_read_every_table
{
	my ($self) = @_;

	for my $table (keys %TABLES)
	{
		return 0
		  if grep { !$self->has_read($_, $table) } $self->servers_of($table);
	}
	return 1;
}

# Gives up on the tables at $deadline, in case a filter is never in use.
sub _has_covered_everything
{
	my ($self, $deadline) = @_;
	return $self->{migrations}->all_have_finished
	  && ($self->_has_read_every_table || time > $deadline);
}

# Runs for the seconds, and until the answers have been compared, and until
# every kind of migration and outage has come; or to the first failure.
sub run
{
	my ($self, %limits) = @_;
	my $start = $self->{started} = time;
	my $deadline = $start + $PostgreSQL::Test::Utils::timeout_default;
	my $next_report = $start + $SECONDS_BETWEEN_REPORTS;
	my $next_outage = $start + $limits{seconds_between_outages};

	while (!@{ $self->{wrong} } && !@{ $self->{errors} })
	{
		my $reached_limits =
			 time >= $start + $limits{seconds}
		  && $self->total('compared') >= $limits{answers}
		  && $self->{outages} >= @OUTAGES;

		last if $reached_limits && $self->_has_covered_everything($deadline);
		$self->_step;
		if (time > $next_outage && !$reached_limits)
		{
			$self->_cause_outage;
			$next_outage = time + $limits{seconds_between_outages};
		}
		if (time > $next_report)
		{
			diag $self->summary;
			$next_report += $SECONDS_BETWEEN_REPORTS;
		}
	}
	$self->_stop_actors($self->{actors});
	return;
}

sub summary
{
	my ($self) = @_;
	my @shares = map {
		100 * $self->total('ruled_out', $_) / ($self->total('free', $_) || 1)
	} qw(primary standby);

	return
		sprintf 'seed %d: %d answers compared '
	  . '(%d a second, %d on the standby, %d taken), '
	  . '%d bare lookups and logins, %d wrong; excused: %d called free, %d called taken; '
	  . 'the filter answered %.1f%% of the free ones on '
	  . 'the primary and %.1f%% on the standby; %d migrations, %d outages, '
	  . '%d filters kept at promotions',
	  $self->{seed}, $self->total('compared'),
	  $self->total('compared') / (time - $self->{started}),
	  $self->total('compared', 'standby'),
	  $self->total('compared') - $self->total('free'), $self->total('bare'),
	  $self->total('wrong'), $self->total('excused_free'),
	  $self->total('excused_taken'), @shares,
	  $self->{migrations}->finished,
	  $self->{outages}, scalar @{ $self->{kept} };
}

1;
