# Drives writers that fight over the names of a unique key, amid migrations and
# UsernameBloom::Torture's outages.  test/torture/unique.sql judges each attempt.
package UsernameBloom::UniqueTorture;

use strict;
use warnings;
use parent 'UsernameBloom::Torture';

use List::Util qw(pairs sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time);
use UsernameBloom::Torture::Actor;
use UsernameBloom::Torture::Tables qw(pick);

my $WRITERS = 6;
my $SECONDS_BETWEEN_REPORTS = 60;

# LEAF stands for any partition.
my @MIGRATIONS = pairs(
	'rebuild' => q{SELECT username_bloom.rebuild('users')},
	'retire' => 'CALL retire_old_names(); VACUUM users',
	'attach' => q{CALL drop_guests();
		SELECT 'outcome', smuggle('CREATE TABLE guests (LIKE users);
			INSERT INTO guests VALUES (9, %1$L, 0, 0);
			ALTER TABLE users ATTACH PARTITION guests FOR VALUES FROM (9) TO (10)'), 1},
	'reindex' => 'REINDEX TABLE LEAF',
	'reindex concurrently' => q{
		SELECT format('DROP INDEX CONCURRENTLY %s', indexrelid::regclass)
		FROM pg_index WHERE NOT indisvalid \gexec
		REINDEX TABLE CONCURRENTLY LEAF},
	'vacuum full' => 'VACUUM FULL LEAF',
	'detach and attach' => q{BEGIN; CALL keep_leaf_writers_out();
		ALTER TABLE users DETACH PARTITION users_rest;
		ALTER TABLE users ATTACH PARTITION users_rest FOR VALUES FROM (4) TO (6);
		COMMIT},
	'disable triggers' => q{BEGIN; CALL keep_leaf_writers_out();
		SELECT 'outcome', smuggle('ALTER TABLE users DISABLE TRIGGER ALL;
			INSERT INTO users VALUES (2, %1$L);
			ALTER TABLE users ENABLE TRIGGER ALL'), 1;
		COMMIT},
	'drop and add' => q{BEGIN; CALL keep_leaf_writers_out();
		SELECT 'outcome', smuggle('SELECT username_bloom.drop_unique(''users'');
			INSERT INTO users VALUES (4, %1$L);
			SELECT username_bloom.add_unique(''users_name'')'), 1;
		COMMIT},
	'rename' => 'BEGIN; ALTER INDEX users_name RENAME TO renamed;
		ALTER INDEX renamed RENAME TO users_name; COMMIT',
	'rewrite' => q{BEGIN; CALL keep_leaf_writers_out();
		ALTER TABLE users ALTER username TYPE text USING username || '';
		COMMIT});

# primary and standby are running nodes; seed is an integer; batch is the number
# of attempts in a script; migration_pause is in seconds.
sub new
{
	my ($class, %options) = @_;
	my $self = bless { %options, outages => 0, migrated => 0 }, $class;

	$self->{$_} = [] for qw(actors errors);
	$self->{$_} = {} for qw(outcomes finished by_state);
	srand $self->{seed};
	$self->{primary}->sql(slurp_file('test/torture/unique.sql'));
	$self->{primary}->wait_for_catchup($self->{standby});
	$self->_add("writer $_", 0, sub { $self->_writer }) for 1 .. $WRITERS;
	$self->_add('migrator', $self->{migration_pause},
		sub { $self->_migration });
	return $self;
}

sub _add
{
	my ($self, $name, $pause, $script) = @_;

	push @{ $self->{actors} },
	  UsernameBloom::Torture::Actor->new(
		name => $name,
		server => 'primary',
		node => $self->{primary},
		seed => int rand 2**48,
		pause => $pause,
		prelude => sub { 'SET client_min_messages = warning' },
		script => sub { sprintf "SELECT setseed(%f);\n%s", rand, $script->() });
	return;
}

sub _writer
{
	my ($self) = @_;
	my $isolation = pick(('read committed') x 3, 'repeatable read');
	my $role = pick(('origin') x 7, 'replica');
	my $enabled = pick(('on') x 15, 'off');

	return "SET default_transaction_isolation = '$isolation';
		SET session_replication_role = $role;
		SET username_bloom.enabled = $enabled;
		CALL contend($self->{batch}, NULL) \\gset
		SELECT 'outcome', o, count(*) FROM unnest(:'outcomes'::text[]) o GROUP BY o;
		SELECT 'state', state FROM username_bloom.filters";
}

# A short deadlock_timeout has the server reorder a lock's queue sooner, when
# the migration stands between two writers.
sub _migration
{
	my ($self) = @_;
	my ($name, $script) = @{ $MIGRATIONS[ $self->{migrated} % @MIGRATIONS ] };
	my $leaf = 'users_' . int rand 6;

	return
		"SET deadlock_timeout = '20ms';\n"
	  . ($script =~ s/LEAF/$leaf/gr)
	  . ";\n\\echo finished|$name\n";
}

# $expected_errors matches the errors that are expected right now.
sub _collect
{
	my ($self, $actor, $expected_errors) = @_;
	my ($script, $output) = $actor->read_output or return;

	$self->{outcomes}{ $_->[0] } += $_->[1]
	  for pairs $output =~ /^outcome\|(\w+)\|(\d+)$/mg;
	$self->{by_state}{$_}++ for $output =~ /^state\|(.+)$/mg;
	for my $name ($output =~ /^finished\|(.+)$/mg)
	{
		$self->{finished}{$name}++;
		$self->{migrated}++;
	}

	my ($error) = $output =~ /^(.*\b(?:WARNING|ERROR|FATAL|PANIC|error):.*)/m
	  or return;
	return if $expected_errors && $error =~ $expected_errors;
	push @{ $self->{errors} }, "$output\n$actor->{name}, in:\n$script";
	return;
}

# Before a promotion, lets the standby replay all that it has.  Whether it keeps
# its filter is the other torture test's concern.
sub _ready_on_standby
{
	my ($self) = @_;

	$self->{standby}->wait_until(
		'SELECT pg_last_wal_replay_lsn() >= pg_last_wal_receive_lsn()');
	$self->{promotions}++;
	return;
}

sub attempts
{
	my ($self) = @_;
	return sum0 values %{ $self->{outcomes} };
}

# Runs until the attempts have been made, every kind of migration has come and
# the standby has been promoted; or to the first failure.  Outages end there,
# unless more_outages is set.
sub run
{
	my ($self, %limits) = @_;
	my $start = $self->{started} = time;
	my $next_report = $start + $SECONDS_BETWEEN_REPORTS;
	my $next_outage = $start + $limits{seconds_between_outages};

	while (!@{ $self->{errors} })
	{
		last
		  if $self->attempts >= $limits{attempts}
		  && $self->{migrated} >= @MIGRATIONS
		  && $self->{promotions};
		$self->_step;
		if (time > $next_outage
			&& ($limits{more_outages} || !$self->{promotions}))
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
	my $outcomes = $self->{outcomes};
	my $states = $self->{by_state};

	return
		sprintf 'seed %d: %d attempts (%d a second): %s; '
	  . 'the filter was ready after %.0f%% of the scripts; '
	  . '%d migrations, %d outages, %d promotions, %d failures',
	  $self->{seed}, $self->attempts,
	  $self->attempts / (time - $self->{started}),
	  join(', ', map { "$outcomes->{$_} $_" } sort keys %$outcomes),
	  100 * ($states->{ready} // 0) / (sum0(values %$states) || 1),
	  $self->{migrated}, $self->{outages}, $self->{promotions} // 0,
	  scalar @{ $self->{errors} };
}

1;
