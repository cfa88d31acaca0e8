# The DDL of the torture test.  Where a migration lets writes bypass the
# trigger, it also writes names in that way.
package UsernameBloom::Torture::Migrations;

use strict;
use warnings;

use List::Util qw(shuffle);
use UsernameBloom::Torture::Workload
  qw(%TABLES pick create_index attach sign_up permanent_rows compare prepared);

# In the scripts, <t> is a table and the other <words> are filled in by _fill.
my %FOR_ANY_TABLE = (
	'rename the table and column' => 'BEGIN;
		ALTER TABLE <t> RENAME username TO login; ALTER TABLE <t> RENAME TO moved;
		ALTER TABLE moved SET SCHEMA elsewhere; <write moved>
		ALTER TABLE elsewhere.moved SET SCHEMA public;
		ALTER TABLE moved RENAME TO <t>; ALTER TABLE <t> RENAME login TO username;
		<check> COMMIT;',
	'rename the index' => 'ALTER INDEX <t>_key RENAME TO <t>_old; <write>',
	'resize the column' => 'ALTER TABLE <t> ALTER username TYPE <type>;',
	'rewrite the names' => q{BEGIN; ALTER TABLE <t> ALTER username TYPE <type>
		USING CASE WHEN id < 0 THEN username::text
			ELSE name_of(nextval('numbers')) END;
		<check> <end>},
	"rewrite the predicate's column" => 'BEGIN;
		ALTER TABLE <t> ALTER deleted TYPE boolean USING id > 0 AND NOT deleted;
		<check> <end>',
	'REINDEX' => 'REINDEX INDEX <t>_key;',
	'REINDEX CONCURRENTLY' => 'REINDEX INDEX CONCURRENTLY <t>_key;',
	'VACUUM FULL' => 'VACUUM FULL <t>;',
	'CLUSTER' => 'CLUSTER <t> USING <t>_pkey;',
	'TRUNCATE' => 'BEGIN; TRUNCATE <t>; <permanent_rows> <write> <check> <end>',
	'disable the trigger for a transaction' => 'BEGIN;
		ALTER TABLE <t> DISABLE TRIGGER ALL; <write> <check> <sleep>
		ALTER TABLE <t> ENABLE ALWAYS TRIGGER :trigger; <end>',
	'disable the trigger for a while' =>
	  'ALTER TABLE <t> DISABLE TRIGGER ALL; <write> <sleep> <check> <attach>',
	'enable the trigger without ALWAYS' => 'ALTER TABLE <t> ENABLE TRIGGER ALL;
		BEGIN; SET LOCAL session_replication_role = replica; <write> COMMIT;
		<check> <attach>',
	'replace the trigger' => 'BEGIN;
		CREATE OR REPLACE TRIGGER :trigger AFTER DELETE ON <t>
			FOR EACH ROW EXECUTE FUNCTION username_bloom.registration();
		<write> DROP TRIGGER :trigger ON <t>; <attach> <check> <end>',
	'detach and attach' => q{BEGIN; SELECT username_bloom.detach('<t>');
		<write> <attach> <check> <end>},
	'change the options' => '<attach>',
	'drop the index, then create one' =>
	  'BEGIN; DROP INDEX <t>_key; <write> <index key> <check> <end>',
	'create an index, then drop the old' =>
	  '<index new> <write> <check> DROP INDEX <t>_key;',);

my %FOR_PLAIN_TABLES = (
	'swap indexes concurrently' =>
	  '<index new CONCURRENTLY> <write> DROP INDEX CONCURRENTLY <t>_key;',
	'swap indexes under one name' => 'ALTER INDEX <t>_key RENAME TO <t>_old;
		<index key CONCURRENTLY> <check> DROP INDEX CONCURRENTLY <t>_old;',);

my $REATTACH_PARTITION = '<write realm_3> BEGIN;
	ALTER TABLE <t> ATTACH PARTITION realm_3 FOR VALUES IN (3);
	<check> <sleep> <end>';

my %FOR_PARTITIONED_TABLES = (
	'detach and attach a partition' =>
	  "ALTER TABLE <t> DETACH PARTITION realm_3; <check> $REATTACH_PARTITION",
	'detach a partition concurrently' =>
	  "ALTER TABLE <t> DETACH PARTITION realm_3 CONCURRENTLY; <check>
		$REATTACH_PARTITION",
	"disable one partition's trigger" => 'BEGIN;
		ALTER TABLE realm_3 DISABLE TRIGGER ALL; <write realm_3> <sleep>
		ALTER TABLE realm_3 ENABLE ALWAYS TRIGGER :trigger; <end>',);

my $REPACK = "CREATE EXTENSION IF NOT EXISTS pg_repack;
	\\setenv PGPORT :PORT
	\\! pg_repack --elevel=warning --table=<t> postgres\n";

sub new
{
	my ($class, %options) = @_;
	my @tables = sort keys %TABLES;
	my @plain = grep { !$TABLES{$_}{partitioned} } @tables;
	my @migrations;

	for my $group (
		[ \%FOR_ANY_TABLE, @tables ],
		[ \%FOR_PLAIN_TABLES, @plain ],
		[ \%FOR_PARTITIONED_TABLES, 'partitioned' ],
		[ $options{repack} ? { pg_repack => $REPACK } : {}, @plain ])
	{
		my ($scripts, @suited) = @$group;
		push @migrations, map { [ $_, $scripts->{$_}, @suited ] }
		  sort keys %$scripts;
	}
	return bless { %options, all => \@migrations, pending => [], started => 0 },
	  $class;
}

sub _fill
{
	my ($self, $table, $word, $argument, $how) = @_;
	my %into = (
		moved => [ 'elsewhere.moved', 0, 50 ],
		realm_3 => [ 'realm_3', 0, 50, 3 ]);
	my %fillers = (
		t => sub { $table },
		type => sub { $TABLES{$table}{type} =~ s/\d+/40 + int rand 40/er },
		write =>
		  sub { sign_up($argument ? @{ $into{$argument} } : ($table, 0, 50)) },
		index => sub { create_index($table, "${table}_$argument", $how) },
		permanent_rows => sub { permanent_rows($table) },
		attach => sub { attach($table) },
		check => sub { compare($table, -1) },
		sleep => sub { 'SELECT pg_sleep(0.1);' },
		end => sub {
			pick('COMMIT;', 'COMMIT;', 'ROLLBACK;',
				prepared($self->{transaction_id}, 'COMMIT'));
		});

	return $fillers{$word}->();
}

# Every migration comes once, in random order, before any comes again.
sub next_script
{
	my ($self) = @_;

	$self->{pending} = [ shuffle @{ $self->{all} } ]
	  unless @{ $self->{pending} };
	my ($name, $script, @suited) = @{ pop @{ $self->{pending} } };
	my $table = pick(@suited);

	$self->{started}++;
	return "-- $name
		SELECT setval('<t>_epoch', epoch('<t>') | 1);
		SELECT quote_ident(tgname) AS trigger FROM pg_trigger
		WHERE tgrelid = '<t>'::regclass AND tgname ~ '^username_bloom' \\gset
		$script <check> CALL finish_migration('<t>');"
	  =~ s/<([a-z][\w ]*)>/$self->_fill($table, split ' ', $1)/ger;
}

# Dropping pg_repack clears what an interrupted run of it has left.  Without the
# locks, that can deadlock with writers.
sub recovery_script
{
	my @tables = sort keys %TABLES;
	my $locks = join ', ', grep { !$TABLES{$_}{partitioned} } @tables;

	return join '',
	  "BEGIN; LOCK $locks; DROP EXTENSION IF EXISTS pg_repack CASCADE; COMMIT;\n",
	  map { "CALL finish_migration('$_');\n" } @tables;
}

sub started
{
	my ($self) = @_;
	return $self->{started};
}

sub all_have_started
{
	my ($self) = @_;
	return $self->{started} >= @{ $self->{all} };
}

1;
