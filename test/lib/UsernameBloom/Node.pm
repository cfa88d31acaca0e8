# A PostgreSQL::Test::Cluster that knows the extension.  Its own methods work
# in the database "postgres", unless given a dbname.
package UsernameBloom::Node;

use strict;
use warnings;
use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

sub _literal
{
	my ($text) = @_;
	return q{'} . ($text =~ s/'/''/gr) . q{'};
}

sub _status_query
{
	my ($target, $columns) = @_;
	my $literal = _literal($target);

	return "SELECT $columns FROM username_bloom.filters
		WHERE ${literal}::regclass IN (index_name, table_name)";
}

# Copies the data folder in INITDB_TEMPLATE in place of a plain initdb.  The
# parent class does that itself only from PostgreSQL 17 on.
sub init
{
	my ($self, %options) = @_;
	my $template = $ENV{INITDB_TEMPLATE};
	my $run = \&PostgreSQL::Test::Utils::system_or_bail;

	return $self->SUPER::init(%options) if !$template || $options{extra};

	local *PostgreSQL::Test::Utils::system_or_bail = sub {
		my @command = @_;

		@command = ('cp', '-RPp', $template, $self->data_dir)
		  if $command[0] eq 'initdb';
		return $run->(@command);
	};
	return $self->SUPER::init(%options);
}

# A running node with the library preloaded and the extension created.
# conf is added to postgresql.conf; other options go to init.
sub launch
{
	my ($class, $name, %options) = @_;
	my $conf = delete $options{conf} // '';
	my $self = $class->new($name);

	$self->init(%options);
	$self->append_conf('postgresql.conf',
		"shared_preload_libraries = 'username_bloom'\n$conf");
	$self->start;
	$self->sql('CREATE EXTENSION username_bloom');
	return $self;
}

# The output of statements that must succeed.  That includes verify(), which
# returns 0 also for a filter that is not in use, and tells only in a notice.
sub sql
{
	my ($self, $sql, %options) = @_;
	my (undef, $output, $messages) =
	  $self->psql($options{dbname} // 'postgres', $sql, on_error_die => 1);

	note $messages if $messages ne '';
	croak $messages if $messages =~ /nothing was verified/;
	return $output;
}

# Polls until a query returns true.
sub wait_until
{
	my ($self, $query, %options) = @_;

	$self->poll_query_until($options{dbname} // 'postgres', $query)
	  or croak "timed out waiting for: $query";
	return;
}

# Polls until psql can connect.  It is sent no query, as writing one to a psql
# that has already failed would end the test.
sub wait_for_connections
{
	my ($self) = @_;

	$self->poll_query_until('postgres', undef, '')
	  or croak 'timed out waiting for connections';
	return;
}

# A table with a unique username, holding user1 to user<count>
sub create_users
{
	my ($self, $table, $count, %options) = @_;

	$self->sql("CREATE TABLE $table (username text UNIQUE)", %options);
	$self->add_users($table, 1, $count, %options);
	return;
}

sub add_users
{
	my ($self, $table, $from, $to, %options) = @_;

	$self->sql(
		"INSERT INTO $table SELECT 'user' || i FROM generate_series($from, $to) i",
		%options);
	return;
}

# Attaches and waits.  arguments is SQL for attach's further arguments.
sub attach
{
	my ($self, $target, %options) = @_;
	my $arguments = join ', ', _literal($target), $options{arguments} // ();

	$self->sql("SELECT username_bloom.attach($arguments)", %options);
	$self->wait_ready($target, %options);
	return;
}

sub wait_ready
{
	my ($self, $target, %options) = @_;
	my $literal = _literal($target);
	my $timeout = $PostgreSQL::Test::Utils::timeout_default;

	return
	  if $self->sql("SELECT username_bloom.wait_ready($literal, '$timeout s')",
		%options) eq 't';
	croak "the filter of $target is not ready: "
	  . $self->status($target, 'state, reason', %options);
}

# Columns of the filters view, or expressions on them, for a table or an index
sub status
{
	my ($self, $target, $columns, %options) = @_;
	return $self->sql(_status_query($target, $columns), %options);
}

# Polls until a condition on the columns of the filters view holds.
sub wait_for_status
{
	my ($self, $target, $condition, %options) = @_;

	$self->wait_until(_status_query($target, $condition), %options);
	return;
}

# Columns of the pool view, or expressions on them
sub pool
{
	my ($self, $columns) = @_;
	return $self->sql("SELECT $columns FROM username_bloom.pool");
}

# The share of 50,000 free names that the filter does not rule out
sub measured_rate
{
	my ($self, $target) = @_;
	my $literal = _literal($target);

	return $self->sql(
		"SELECT avg(username_bloom.might_contain($literal, 'nobody_' || i)::int)
		 FROM generate_series(1, 50000) i");
}

# An offset for wait_for_log and log_since
sub log_end
{
	my ($self) = @_;
	return -s $self->logfile;
}

sub log_since
{
	my ($self, $offset) = @_;
	return slurp_file($self->logfile, $offset);
}

# Waits for a build to be logged, which does nothing to bring one about.  The
# index is the one whose name starts with the given one.
sub wait_for_build
{
	my ($self, $name, $offset, %options) = @_;
	my $dbname = $options{dbname} // 'postgres';

	$self->wait_for_log(
		qr/built the filter of index "\Q$name\E\w*" in database "\Q$dbname\E"/,
		$offset);
	return;
}

sub saved_copy
{
	my ($self) = @_;
	return $self->data_dir . '/pg_stat/username_bloom.filters';
}

# A PostgreSQL::Test::BackgroundPsql that outlives errors and hides notices
sub session
{
	my ($self, %options) = @_;
	my $session = $self->background_psql($options{dbname} // 'postgres',
		on_error_stop => 0);

	$session->set_query_timer_restart;
	$session->query_safe('SET client_min_messages = warning');
	return $session;
}

# Runs a query under one snapshot with the gate off, and then with it on and
# index scans forced.  Returns whether the outputs agree, and how many keys the
# gate ruled out meanwhile.
sub gated_agrees
{
	my ($self, $query, %options) = @_;
	my $count =
	  'SELECT coalesce(sum(definitely_free), 0) FROM username_bloom.filters';
	my ($before, $plain, $gated, $after) = split /^----\n/m, $self->sql(
		"$count;
		 \\echo ----
		 BEGIN ISOLATION LEVEL REPEATABLE READ;
		 SET LOCAL jit = off;
		 SET LOCAL username_bloom.gate_queries = off;
		 $query;
		 \\echo ----
		 SET LOCAL username_bloom.gate_queries = on;
		 SET LOCAL enable_seqscan = off;
		 $query;
		 COMMIT;
		 \\echo ----
		 $count", %options);

	return ($plain eq $gated, $after - $before);
}

# One test: lookups and a gated EXISTS equal an ungated one, both answers occur,
# and the filter ruled out most of the free names for each.  Options:
#   column     the table's column; username
#   target     what to look up in; the table
#   names      a query for the names to ask about; all taken ones, 1000 others
#   matches    when row t holds the name n; t.<column> = n
#   in_use     0 to expect that the filter rules out nothing; undef for either
#   gated      0 if the gate cannot use the filter even so
sub answers_exactly
{
	my ($self, $table, $test_name, %options) = @_;
	my $column = $options{column} // 'username';
	my $target = _literal($options{target} // $table);
	my $matches = $options{matches} // "t.$column = n";
	my $in_use = exists $options{in_use} ? $options{in_use} : 1;
	my $names = $options{names} // "SELECT $column FROM $table UNION ALL
		SELECT 'nobody_' || i FROM generate_series(1, 1000) i";

	my ($wrong, $taken, $free, $ruled_out) = split /\|/, $self->sql(
		"BEGIN;
		 SET LOCAL username_bloom.gate_queries = off;
		 SELECT count(*) FILTER (WHERE answer IS DISTINCT FROM taken),
			count(*) FILTER (WHERE taken), count(*) FILTER (WHERE NOT taken),
			count(*) FILTER (WHERE NOT maybe)
		 FROM ($names) names(n), LATERAL (
			SELECT EXISTS (SELECT FROM $table t WHERE $matches) AS taken,
				username_maybe_taken(${target}::regclass, n) AS answer,
				username_bloom.might_contain(${target}::regclass, n) AS maybe
			OFFSET 0) answers
		 WHERE n IS NOT NULL;
		 COMMIT", %options);

	# OFFSET keeps the planner from reading the table only once.
	my ($gate_agrees, $gated_out) = $self->gated_agrees(
		"SELECT count(*), sum(hashtext(n::text)) FROM ($names) names(n)
		 WHERE EXISTS (SELECT FROM $table t WHERE $matches OFFSET 0)", %options);
	my $used_as_expected = !defined $in_use
	  || (
		  $in_use
		? $ruled_out > $free / 2
		&& ($gated_out > $free / 2) == ($options{gated} // 1)
		: $ruled_out + $gated_out == 0);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(
			 $wrong == 0
		  && $gate_agrees
		  && $taken > 0
		  && $free > 0
		  && $used_as_expected, $test_name)
	  || diag "$wrong wrong, $taken taken, $free free, $ruled_out ruled out; "
	  . "the gate ruled out $gated_out, and "
	  . ($gate_agrees ? 'agrees' : 'differs');
}

1;
