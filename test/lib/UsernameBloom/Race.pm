# Runs steps in the sessions a, b and c, as the isolation tester does, and can
# also stop them at pause points.  A step is one of:
#
#   a: SQL                   runs it, until it ends or waits for another session
#   a stops at POINT: SQL    runs it as far as the pause point
#   a goes on
#   a goes on to POINT
#   a function, which is called
#
# At the end each session commits as soon as it can.
package UsernameBloom::Race;

use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);
use UsernameBloom::PausePoint;

sub new
{
	my ($class, $node) = @_;
	my $self = bless { node => $node, monitor => $node->session }, $class;

	$self->sql('SET client_min_messages = error');
	for my $name (qw(a b c))
	{
		my $psql = $node->session;

		# A slow machine must not make a short wait look like a deadlock.
		$psql->query_safe(
			"SET deadlock_timeout = '10s'; SET client_min_messages = error");
		$self->{sessions}{$name} = {
			name => $name,
			psql => $psql,
			pid => $psql->query_safe('SELECT pg_backend_pid()')
		};
	}
	return $self;
}

sub _sessions
{
	my ($self) = @_;
	return @{ $self->{sessions} }{qw(a b c)};
}

# Runs SQL that must succeed, in a session that takes no part in races.
sub sql
{
	my ($self, $sql) = @_;
	return $self->{monitor}->query_safe($sql);
}

sub set
{
	my ($self, $setting) = @_;

	$_->query_safe("SET $setting")
	  for $self->{monitor}, map { $_->{psql} } $self->_sessions;
	return;
}

sub quit
{
	my ($self) = @_;

	$_->quit for $self->{monitor}, map { $_->{psql} } $self->_sessions;
	return;
}

# Notes the outcome of the session's statement, if that has ended.
sub _is_busy
{
	my ($self, $session) = @_;
	my $psql = $session->{psql};

	return 0 if !$session->{busy};
	$psql->{run}->pump_nb;
	my ($state) = $psql->{stdout} =~ /^ended (\w+)\n/m;
	return 1 if !$state || $psql->{stderr} !~ /^ended\n/m;

	push @{ $session->{events} }, $state if $state ne '00000';
	$psql->{stdout} = $psql->{stderr} = '';
	return $session->{busy} = 0;
}

sub _poll
{
	my ($condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	for (
		my $delay = 500 ;
		!$condition->() ;
		$delay *= $delay < 20000 ? 1.5 : 1)
	{
		croak 'a race has timed out' if time > $deadline;
		usleep($delay);
	}
	return;
}

# True once no session can get further.  One that naps has marked its row.
sub _is_at_rest
{
	my ($self) = @_;
	my @running = grep { !$_->{pause} && $self->_is_busy($_) } $self->_sessions
	  or return 1;
	my $pids = join ',', map { $_->{pid} } $self->_sessions;
	my %waits = map { $_ => 1 } split /\n/, $self->sql(
		"SELECT pid FROM pg_locks
		 WHERE NOT granted AND pg_blocking_pids(pid) && '{0,$pids}'
			OR locktype = 'userlock' AND pid IN (
				SELECT pid FROM pg_stat_get_activity(NULL)
				WHERE wait_event_type = 'Extension')");

	return 0 if grep { !$waits{ $_->{pid} } } @running;
	push @{ $_->{events} }, 'waits' for grep { !$_->{has_waited}++ } @running;
	return 1;
}

sub _send
{
	my ($self, $session, $sql) = @_;

	_poll(sub { !$self->_is_busy($session) });
	$session->{psql}{timeout}->start;
	$session->{psql}{stdin} .=
	  ($sql =~ s/;/\\;/gr) . ";\n\\echo ended :SQLSTATE\n\\warn ended\n";
	$session->{psql}{run}->pump_nb while length $session->{psql}{stdin};
	@{$session}{qw(busy has_waited)} = (1, 0);
	return;
}

sub _step
{
	my ($self, $step, $without_pauses) = @_;
	my ($name, $point, $sql) =
	  $step =~ /^(\w)(?: goes on)?(?: (?:stops at|to) ([\w-]+))?(?:: (.*))?$/s
	  or croak "not a step: $step";
	my $session = $self->{sessions}{$name};

	if ($without_pauses)
	{
		$session->{put_off} = $sql if defined $sql;
		$self->_send($session, $session->{put_off}) if !$point;
		return;
	}

	my $pause = $point && UsernameBloom::PausePoint->arm($self->{node}, $point);
	defined $sql ? $self->_send($session, $sql) : $session->{pause}->release;
	$session->{pause} = $pause;
	croak "another process has stopped at $point"
	  if $pause && $pause->wait_for_arrival != $session->{pid};
	return;
}

# Returns who waited and who failed, such as "b waits 23505".  With the option
# without_pauses, a statement that would stop starts only when it is to go on.
sub run
{
	my ($self, $steps, %options) = @_;
	my @open = $self->_sessions;

	$_->{events} = [] for @open;
	for my $step (@{$steps})
	{
		ref $step ? $step->() : $self->_step($step, $options{without_pauses});
		_poll(sub { $self->_is_at_rest });
	}
	while (@open)
	{
		my $free;

		_poll(
			sub {
				($free) = grep { !$self->_is_busy($_) } @open;
			});
		@open = grep { $_ != $free } @open;
		$self->_send($free, 'COMMIT');
		_poll(sub { $self->_is_at_rest });
	}
	return join ', ', map { "$_->{name} @{ $_->{events} }" }
	  grep { @{ $_->{events} } } $self->_sessions;
}

1;
