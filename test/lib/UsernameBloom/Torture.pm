# Drives readers, writers, migrations and crashes on a primary and its standby,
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
use UsernameBloom::Torture::Workload
  qw(%TABLES create_tables session_prelude reader bare_lookup writer maintenance);

my $WRITERS = 3;
my $SECONDS_BETWEEN_REPORTS = 60;

# Which server goes down, and how
my @OUTAGES = pairs(
	primary => 'immediate',
	standby => 'immediate',
	primary => 'fast',
	primary => 'kill',
	standby => 'fast');

my $RECOVERY_CONFLICT = qr/conflict with recovery/;

# primary and standby are running nodes; seed is an integer.
sub new
{
	my ($class, %options) = @_;
	my $self = bless { %options, tallies => {}, outages => 0 }, $class;
	my $primary = $self->{primary};

	$self->{$_} = [] for qw(actors wrong errors);
	srand $self->{seed};
	$primary->sql(slurp_file('test/torture/schema.sql') . create_tables());
	$primary->wait_for_catchup($self->{standby});
	$self->{migrations} = UsernameBloom::Torture::Migrations->new(
		transaction_id => 'migrator',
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
		$self->_add_actor($server, 'reader', 0, sub { reader(0) });
		$self->_add_actor($server, 'old-snapshot reader', 0, sub { reader(1) });
		$self->_add_actor($server, 'bare lookup', 0.005, \&bare_lookup);
	}
	for my $number (1 .. $WRITERS)
	{
		my $name = "writer $number";
		$self->_add_actor('primary', $name, 0.01,
			sub { writer($number, $name) });
	}
	$self->_add_actor('primary', 'maintenance', 0.1, \&maintenance);
	$self->_add_actor(
		'primary', 'migrator', 0.15,
		sub { $migrations->next_script },
		$migrations->recovery_script);
	return;
}

sub _add_tally
{
	my ($self, $actor, $row) = @_;
	my (undef, $table, @counts) = split /\|/, $row, -1;
	my @wrong = split ' ', pop @counts;
	my $tally = $self->{tallies}{ $actor->{server} }{$table} //= {};

	$tally->{$_} += shift @counts for qw(compared free ruled_out excused);
	$tally->{excused} -= @wrong;
	$tally->{wrong} += @wrong;
	return @wrong ? "$table: " . substr("@wrong", 0, 200) : ();
}

# $expected_errors matches the errors that are expected right now.
sub _collect
{
	my ($self, $actor, $expected_errors) = @_;
	my ($script, $output) = $actor->read_output or return;
	my $where = "$actor->{name} on the $actor->{server}, in:\n$script";

	push @{ $self->{wrong} }, map { "$_\n$where" }
	  map { $self->_add_tally($actor, $_) } $output =~ /^(tally\|.*)\n/mg;

	my ($error) = $output =~ /^(.*\b(?:WARNING|ERROR|FATAL|PANIC|error):.*)/m
	  or return;
	return if $expected_errors && $error =~ $expected_errors;
	return if $actor->{server} eq 'standby' && $error =~ $RECOVERY_CONFLICT;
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

# Returns once the postmaster has noticed the death of one of its backends.
sub _kill_a_backend
{
	my ($node) = @_;
	my $session = $node->session;
	my $log_size = -s $node->logfile;

	kill 'KILL', $session->query_safe('SELECT pg_backend_pid()');
	$node->wait_for_log(qr/all server processes terminated/, $log_size);
	$session->quit;
	return;
}

sub _cause_outage
{
	my ($self) = @_;
	my ($server, $how) = @{ $OUTAGES[ $self->{outages}++ % @OUTAGES ] };
	my $node = $self->{$server};

	$how eq 'kill' ? _kill_a_backend($node) : $node->stop($how);
	$self->_stop_actors(
		[ grep { $_->{server} eq $server } @{ $self->{actors} } ],
		qr/connection|server|administrator command/);
	$how eq 'kill' ? $node->wait_until('SELECT true') : $node->start;
	return;
}

# A count over the given servers, or over both
sub total
{
	my ($self, $count, @servers) = @_;

	@servers = qw(primary standby) unless @servers;
	return sum0 map { $_->{$count} }
	  map { values %{ $self->{tallies}{$_} } } @servers;
}

# Readers pick tables at random, so a short run may not have reached them all.
sub _has_read_every_table
{
	my ($self) = @_;

	for my $table (keys %TABLES)
	{
		for
		  my $server ('primary', $TABLES{$table}{primary_only} ? () : 'standby')
		{
			return 0 unless $self->{tallies}{$server}{$table};
		}
	}
	return 1;
}

sub _has_covered_everything
{
	my ($self) = @_;
	return
		 $self->{migrations}->all_have_started
	  && $self->{outages} >= @OUTAGES
	  && $self->_has_read_every_table;
}

# Runs for the seconds, and until the answers have been compared, and until
# every kind of migration and outage has come; or to the first failure.
sub run
{
	my ($self, %limits) = @_;
	my $start = time;
	my $next_report = $start + $SECONDS_BETWEEN_REPORTS;
	my $next_outage = $start + $limits{seconds_between_outages};

	while (time < $start + $limits{seconds}
		|| $self->total('compared') < $limits{answers}
		|| !$self->_has_covered_everything)
	{
		last if @{ $self->{wrong} } || @{ $self->{errors} };
		$_->start_script_if_due for @{ $self->{actors} };
		$self->_collect_from($self->{actors});
		if (time > $next_outage)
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
		sprintf 'seed %d: %d answers compared (%d on the standby, %d taken), '
	  . '%d wrong, %d excused; the filter answered %.1f%% of the free ones on '
	  . 'the primary and %.1f%% on the standby; %d migrations, %d outages',
	  $self->{seed}, $self->total('compared'),
	  $self->total('compared', 'standby'),
	  $self->total('compared') - $self->total('free'), $self->total('wrong'),
	  $self->total('excused'), @shares, $self->{migrations}->started,
	  $self->{outages};
}

1;
