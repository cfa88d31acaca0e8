# The DDL of the torture test.  Where a migration lets writes bypass the
# trigger, it also writes names in that way.
package UsernameBloom::Torture::Migrations;

use strict;
use warnings;

use List::Util qw(shuffle);
use UsernameBloom::Torture::Comparison qw(compare);
use UsernameBloom::Torture::Tables
  qw(%TABLES pick create_index attach sign_up permanent_rows);
use UsernameBloom::Torture::Workload qw(prepared);

# In the scripts, <t> is a table and the other <words> are filled in by _fill.
my %FOR_ANY_TABLE = (
	'rename the table and column' => 'BEGIN;
		ALTER TABLE <t> RENAME username TO login; ALTER TABLE <t> RENAME TO moved;
		ALTER TABLE moved SET SCHEMA elsewhere; <write_moved>
		ALTER TABLE elsewhere.moved SET SCHEMA public;
		ALTER TABLE moved RENAME TO <t>; ALTER TABLE <t> RENAME login TO username;
		<check> COMMIT;',
	'rename the index' => 'ALTER INDEX <t>_key RENAME TO <t>_old; <write>',
	"rewrite the predicate's column" => 'BEGIN;
		ALTER TABLE <t> ALTER deleted TYPE boolean USING id > 0 AND NOT deleted;
		<check> <end>',
	'REINDEX' => 'REINDEX INDEX <t>_key;',
	'VACUUM FULL' => 'VACUUM FULL <t>;',
	'CLUSTER' => 'CLUSTER <t> USING <t>_pkey;',
	'TRUNCATE' => 'BEGIN; TRUNCATE <t>; <permanent_rows> <write> <check> <end>',
	'disable the trigger for a transaction' => 'BEGIN;
		ALTER TABLE <t> DISABLE TRIGGER ALL; <write> <check> <sleep>
		ALTER TABLE <t> ENABLE ALWAYS TRIGGER :trigger; <end>',
	'disable the trigger for a while' =>
	  'ALTER TABLE <t> DISABLE TRIGGER ALL; <write> <sleep> <check> <attach>',
	'load fixtures' => 'ALTER TABLE <t> DISABLE TRIGGER ALL; <write>
		ALTER TABLE <t> ENABLE TRIGGER ALL; <sleep>
		BEGIN; SET LOCAL session_replication_role = replica; <write> COMMIT;
		<check>',
	'enable the trigger for replicas only' =>
	  'ALTER TABLE <t> ENABLE REPLICA TRIGGER :trigger; <write> <check> <attach>',

   # Unless it is locked first, DROP TRIGGER locks a table after its partitions.
	'replace the trigger' => 'BEGIN;
		CREATE OR REPLACE TRIGGER :trigger AFTER DELETE ON <t>
			FOR EACH ROW EXECUTE FUNCTION username_bloom.registration();
		<write> LOCK <t>; DROP TRIGGER :trigger ON <t>; <attach> <check> <end>',
	'detach and attach' => q{BEGIN; SELECT username_bloom.detach('<t>');
		<write> <attach> <check> <end>},
	'change the options' => '<attach>',
	'drop the index, then create one' =>
	  'BEGIN; DROP INDEX <t>_key; <write> <index key> <check> <end>',
	'create an index, then drop the old' =>
	  '<index new> <write> <check> DROP INDEX <t>_key;',
	'grant, rename the index and delete names' => q{<write> <sleep> BEGIN;
		GRANT SELECT ON <t> TO PUBLIC; ALTER INDEX <t>_key RENAME TO <t>_old;
		DELETE FROM <t> WHERE writer = 0
			AND id > (SELECT last_value FROM numbers) - 2000;
		<end>},);

# The type of a partition key cannot be changed.
my %UNLESS_PARTITIONED_BY_NAME = (
	'resize the column' => 'ALTER TABLE <t> ALTER username TYPE <type>;',
	'rewrite the names' => q{BEGIN; ALTER TABLE <t> ALTER username TYPE <type>
		USING CASE WHEN id < 0 THEN username::text
			ELSE name_of(nextval('numbers')) END;
		<check> <end>},
	'replace the column' => q{BEGIN; SELECT username_bloom.detach('<t>');
		ALTER TABLE <t> ADD login <type>; UPDATE <t> SET login = username;
		ALTER TABLE <t> DROP username; ALTER TABLE <t> RENAME login TO username;
		<index key> <attach> <write> <sleep> <end>},);

# Copies the table to "successor", which gets names of its own too.
my $CREATE_SUCCESSOR = 'CREATE TABLE successor (LIKE <t> INCLUDING DEFAULTS);
	INSERT INTO successor TABLE <t>; <write successor>';

# The filter is detached so that its successor can become the default.
my $SWAP_TABLES = q{SELECT username_bloom.detach('<t>'); <sleep> %s
	ALTER TABLE successor RENAME TO <t>; %s
	ALTER TABLE <t> ADD PRIMARY KEY (id, realm); <index key> <attach>};

my %FOR_PLAIN_TABLES = (

	# On a partitioned index this first locks the partitions' indexes in turn,
	# so it can deadlock with an INSERT into several, even without a filter.
	'REINDEX CONCURRENTLY' => 'REINDEX INDEX CONCURRENTLY <t>_key;',
	'swap indexes concurrently' =>
	  '<index new CONCURRENTLY> <write> DROP INDEX CONCURRENTLY <t>_key;',
	'swap indexes under one name' => 'ALTER INDEX <t>_key RENAME TO <t>_old;
		<index key CONCURRENTLY> <check> DROP INDEX CONCURRENTLY <t>_old;',
	'swap tables by renaming' =>
	  "DROP TABLE IF EXISTS successor; $CREATE_SUCCESSOR BEGIN;"
	  . sprintf($SWAP_TABLES,
		'ALTER TABLE <t> RENAME TO predecessor;',
		'DROP TABLE predecessor;')
	  . '<end>',
	'copy the table and drop it' =>
	  "DROP TABLE IF EXISTS successor; BEGIN; LOCK <t>; $CREATE_SUCCESSOR"
	  . sprintf($SWAP_TABLES, 'DROP TABLE <t>;', '') . '<end>',

	# finish_migration() moves the rows back.
	'rewrite an inheritance child' => 'BEGIN; LOCK <t>;
		CREATE TABLE child (counter int) INHERITS (<t>);
		WITH moved AS (DELETE FROM <t> WHERE id < 0 RETURNING *)
		INSERT INTO child TABLE moved; <write child> COMMIT;
		BEGIN; ALTER TABLE child ALTER counter TYPE bigint; <sleep> <end>',);

my $REATTACH_PARTITION = '<write realm_3> BEGIN;
	ALTER TABLE <t> ATTACH PARTITION realm_3 FOR VALUES IN (3);
	<check> <sleep> <end>';

# The partition "extra" holds realms 4 and 5, which only migrations write to.  It
# stays until a later migration needs it gone, so that readers meet its names.
my $NO_EXTRA = 'DROP TABLE IF EXISTS extra;';
my $AS_EXTRA = 'FOR VALUES IN (4, 5)';
my $FILL_EXTRA = '<write realm_4> <check> <end> <write realm_4>';

my %FOR_LIST_PARTITIONS = (
	'create a partition' =>
	  "$NO_EXTRA BEGIN; CREATE TABLE extra PARTITION OF <t> $AS_EXTRA; $FILL_EXTRA",
	'drop a partition' =>
	  "$NO_EXTRA CREATE TABLE extra PARTITION OF <t> $AS_EXTRA; <write realm_4>
		<sleep> BEGIN; DROP TABLE extra; <write> $FILL_EXTRA",
	'attach an empty partition' => "$NO_EXTRA CREATE TABLE extra (LIKE <t>);
		BEGIN; ALTER TABLE <t> ATTACH PARTITION extra $AS_EXTRA; $FILL_EXTRA",
	'attach a full partition' =>
	  "$NO_EXTRA CREATE TABLE extra (LIKE <t>); <write extra>
		BEGIN; ALTER TABLE <t> ATTACH PARTITION extra $AS_EXTRA; $FILL_EXTRA",
	'create, fill and attach a partition at once' =>
	  "$NO_EXTRA BEGIN; CREATE TABLE extra (LIKE <t>); <write extra>
		ALTER TABLE <t> ATTACH PARTITION extra $AS_EXTRA; $FILL_EXTRA",
	'create a sub-partition' =>
	  "$NO_EXTRA CREATE TABLE extra PARTITION OF <t> $AS_EXTRA PARTITION BY LIST (realm);
		BEGIN; CREATE TABLE realm_4 PARTITION OF extra FOR VALUES IN (4); $FILL_EXTRA",
	'attach a full table that has partitions' =>
	  "$NO_EXTRA CREATE TABLE extra (LIKE <t>) PARTITION BY LIST (realm);
		CREATE TABLE realm_4 PARTITION OF extra FOR VALUES IN (4); <write extra>
		BEGIN; ALTER TABLE <t> ATTACH PARTITION extra $AS_EXTRA; $FILL_EXTRA",
	'detach and attach a partition' =>
	  "ALTER TABLE <t> DETACH PARTITION realm_3; <check> $REATTACH_PARTITION",
	'detach a partition concurrently' =>
	  "ALTER TABLE <t> DETACH PARTITION realm_3 CONCURRENTLY; <check>
		$REATTACH_PARTITION",
	'reload names into another partition, and back' =>
	  'BEGIN; TRUNCATE realms_1_2; <permanent_rows 0> <check> <sleep> COMMIT;
		BEGIN; TRUNCATE realm_0; <permanent_rows> <check> <sleep> COMMIT; <write>',
	"disable one partition's trigger" => 'BEGIN;
		ALTER TABLE realm_3 DISABLE TRIGGER ALL; <write realm_3> <sleep>
		ALTER TABLE realm_3 ENABLE ALWAYS TRIGGER :trigger; <end>',);

# <partition> is one that writers use, and that holds permanent rows.  REINDEX
# TABLE could deadlock with a reader that has one index and plans another query.
my %FOR_ONE_PARTITION = (
	'TRUNCATE a partition' => 'BEGIN; TRUNCATE <partition>;
		<permanent_rows> <write> <check> <sleep> <end> <write>',
	'REINDEX a partition' =>
	  q{SELECT indexrelid::regclass AS index FROM pg_index
		WHERE indrelid = '<partition>'::regclass AND NOT indisprimary \gset
		BEGIN; REINDEX INDEX :index; <write> <check> <end> <write>},
	'REINDEX a partition concurrently' =>
	  'REINDEX TABLE CONCURRENTLY <partition>; <write>',
	'VACUUM FULL a partition' => 'VACUUM FULL <partition>; <write>',);

# Writers need every remainder, so a partition is replaced in one transaction.
my $AS_HASHED_2 = 'FOR VALUES WITH (MODULUS 3, REMAINDER 2)';
my $DETACH_HASHED_2 = 'BEGIN; ALTER TABLE <t> DETACH PARTITION hashed_2;
	ALTER TABLE hashed_2 RENAME TO predecessor;';
my $REFILL_HASHED_2 = 'INSERT INTO hashed_2 TABLE predecessor;
	DROP TABLE predecessor;';

my %FOR_HASH_PARTITIONS = (
	'replace a partition with a new one' =>
	  "$DETACH_HASHED_2 CREATE TABLE hashed_2 PARTITION OF <t> $AS_HASHED_2;
		$REFILL_HASHED_2 <write> <check> <end> <write>",
	'replace a partition with a full table' =>
	  "$DETACH_HASHED_2 CREATE TABLE hashed_2 (LIKE <t>);
		$REFILL_HASHED_2 <write hashed_2>
		ALTER TABLE <t> ATTACH PARTITION hashed_2 $AS_HASHED_2; <check> <end> <write>",
	'split a partition into sub-partitions' =>
	  "$DETACH_HASHED_2 ALTER TABLE IF EXISTS half_0 RENAME TO old_half_0;
		ALTER TABLE IF EXISTS half_1 RENAME TO old_half_1;
		CREATE TABLE hashed_2 PARTITION OF <t> $AS_HASHED_2
			PARTITION BY HASH (username);
		CREATE TABLE half_0 PARTITION OF hashed_2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE half_1 PARTITION OF hashed_2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		$REFILL_HASHED_2 <write> <check> <end> <write>",);

my %PARTITION = (partitioned => 'realms_1_2', hashed => 'hashed_1');

my $REPACK = "CREATE EXTENSION IF NOT EXISTS pg_repack;
	\\setenv PGPORT :PORT
	\\! pg_repack --elevel=warning --table=<t> postgres\n";

# only is a pattern for the names of the migrations to run.
sub new
{
	my ($class, %options) = @_;
	my @tables = sort keys %TABLES;
	my @plain = grep { !$TABLES{$_}{partitions} } @tables;
	my @migrations;

	for my $group (
		[ \%FOR_ANY_TABLE, @tables ],
		[ \%FOR_PLAIN_TABLES, @plain ],
		[ \%UNLESS_PARTITIONED_BY_NAME, @plain, 'partitioned' ],
		[ \%FOR_ONE_PARTITION, sort keys %PARTITION ],
		[ \%FOR_LIST_PARTITIONS, 'partitioned' ],
		[ \%FOR_HASH_PARTITIONS, 'hashed' ],
		[ $options{repack} ? { pg_repack => $REPACK } : {}, @plain ])
	{
		my ($scripts, @suited) = @$group;
		push @migrations, map { [ $_, $scripts->{$_}, @suited ] }
		  sort keys %$scripts;
	}
	@migrations = grep { $_->[0] =~ $options{only} } @migrations;
	die "no migration's name matches $options{only}\n" unless @migrations;
	return
	  bless { %options, all => \@migrations, pending => [], finished => 0 },
	  $class;
}

sub _fill
{
	my ($self, $table, $word, $argument, $how) = @_;
	my $realm_4_exists = q{EXISTS (SELECT FROM pg_partition_tree('partitioned')
		WHERE isleaf AND relid::text IN ('extra', 'realm_4'))};
	my $in_hashed_2 =
	  q{satisfies_hash_partition('hashed'::regclass, 3, 2, name_of(n)::varchar)};
	my %into = (
		successor => [ 'successor', 0, 50 ],
		child => [ 'child', 0, 50 ],
		realm_3 => [ 'realm_3', 0, 50, 3 ],
		extra => [ 'extra', 0, 50, 4 ],
		realm_4 => [ $table, 0, 50, 4, $realm_4_exists ],
		hashed_2 => [ 'hashed_2', 0, 150, undef, $in_hashed_2 ]);
	my %fillers = (
		t => sub { $table },
		partition => sub { $PARTITION{$table} },
		type => sub { $TABLES{$table}{type} =~ s/\d+/40 + int rand 40/er },
		write =>
		  sub { sign_up($argument ? @{ $into{$argument} } : ($table, 0, 50)) },
		write_moved =>
		  sub { sign_up('elsewhere.moved', 0, 50) =~ s/username/login/r },
		index => sub { create_index($table, "${table}_$argument", $how) },
		permanent_rows => sub { permanent_rows($table, $argument) },
		attach => sub { attach($table) },
		check => sub { compare($table, -1) },
		sleep => sub { 'SELECT pg_sleep(0.05);' },
		end => sub {
			pick('COMMIT;', 'COMMIT;', 'ROLLBACK;',
				prepared($self->{transaction_id}, 'COMMIT'));
		});

	return $fillers{$word}->();
}

# Every migration comes once, in random order, before any comes again.  One that
# an outage cuts short is tried again.
sub next_script
{
	my ($self) = @_;

	$self->{pending} = [ shuffle @{ $self->{all} } ]
	  unless @{ $self->{pending} };
	my ($name, $script, @suited) = @{ $self->{pending}[-1] };
	my $table = pick(@suited);

	$self->{latest} = [ $self->{latest}[-1] // (), "$name ($table)" ];
	return "-- $name
		SELECT setval('<t>_epoch', epoch('<t>') | 1);
		SELECT quote_ident(tgname) AS trigger FROM pg_trigger
		WHERE tgrelid = '<t>'::regclass AND tgname ~ '^username_bloom' \\gset
		$script <check> CALL finish_migration('<t>'); SELECT 'migrated'"
	  =~ s/<([a-z][\w ]*)>/$self->_fill($table, split ' ', $1)/ger;
}

# Dropping pg_repack clears what an interrupted run of it has left.  Without the
# locks, that can deadlock with writers.
sub recovery_script
{
	my @tables = sort keys %TABLES;
	my $locks = join ', ', grep { !$TABLES{$_}{partitions} } @tables;

	return join '',
	  "BEGIN; LOCK $locks; DROP EXTENSION IF EXISTS pg_repack CASCADE; COMMIT;\n",
	  map { "CALL finish_migration('$_');\n" } @tables;
}

# Takes note of what the migrating session has printed.
sub note_output
{
	my ($self, $output) = @_;

	return if $output !~ /^migrated$/m;
	pop @{ $self->{pending} };
	$self->{finished}++;
	return;
}

# The two migrations that started last
sub latest
{
	my ($self) = @_;
	return join ', then ', @{ $self->{latest} // [] };
}

sub finished
{
	my ($self) = @_;
	return $self->{finished};
}

sub all_have_finished
{
	my ($self) = @_;
	return $self->{finished} >= @{ $self->{all} };
}

1;
