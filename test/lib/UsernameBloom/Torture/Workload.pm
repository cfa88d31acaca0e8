# Random scripts that read and write the torture test's tables.
package UsernameBloom::Torture::Workload;

use strict;
use warnings;
use Exporter qw(import);

use UsernameBloom::Torture::Comparison
  qw(prepare_comparisons compare compare_without_lock);
use UsernameBloom::Torture::Tables qw(%TABLES $WINDOW pick sign_up);

our @EXPORT_OK =
  qw(prepared session_prelude reader bare_lookup bare_login writer maintenance);

# Also commits what the actor's previous session left prepared, once the builds
# that follow a crash have had time to meet it.  A standby keeps the locks of
# transactions that crashed until it learns that no older one is running, which
# the checkpoint tells it.
sub session_prelude
{
	my ($transaction_id) = @_;

	return "SET client_min_messages = warning;
		SELECT 'SELECT pg_sleep(0.3)', format('COMMIT PREPARED %L', gid), 'CHECKPOINT'
		FROM pg_prepared_xacts WHERE gid = '$transaction_id' \\gexec\n"
	  . prepare_comparisons();
}

sub _on_some_table
{
	my ($script) = @_;
	my $table = pick(sort keys %TABLES);
	return "SELECT epoch('$table') \\gset\n" . $script->($table);
}

sub _sleep
{
	my ($longest) = @_;
	return sprintf "SELECT pg_sleep(%.3f);\n", rand $longest;
}

# Rewrites are not MVCC-safe, so the snapshot must be taken under the lock.  The
# query locks the indexes: a lookup that waited for one would see later commits.
sub _lock
{
	my ($table) = @_;
	return "LOCK $table IN ACCESS SHARE MODE; SELECT FROM $table LIMIT 0;\n";
}

sub _read
{
	my ($table) = @_;
	return compare($table, ':epoch', rand() < 0.3);
}

# Without a transaction block, the statement itself waits for a migration, or
# is running when one commits.
sub _read_committed
{
	my ($table) = @_;

	return compare_without_lock($table, ':epoch', pick(0, 0, 0, 0.05))
	  if rand() < 0.3;
	return join '', "BEGIN;\n", _lock($table), _read($table), 'COMMIT';
}

sub _read_under_old_snapshot
{
	my ($table) = @_;
	return join '', "BEGIN ISOLATION LEVEL REPEATABLE READ;\n",
	  _sleep(0.6), _read($table), _sleep(0.05), _read($table), 'COMMIT';
}

sub reader
{
	my ($old_snapshots) = @_;
	return _on_some_table(
		$old_snapshots ? \&_read_under_old_snapshot : \&_read_committed);
}

# A lookup alone in its statement, as applications send it, has nothing else to
# lock the table for it.  It has no oracle beside it: the name is taken.
sub bare_lookup
{
	my $table = pick(sort keys %TABLES);
	my $name = 'Permanent' . pick(1 .. 20);
	my $asked = sprintf $TABLES{$table}{spelling}, "'$name'::text";
	my $lookup = sprintf pick(
		'username_maybe_taken(%s %s)',
		'(username_maybe_taken_each(%s ARRAY[%s]))[1]'),
	  $TABLES{$table}{target}, $asked;

	return "SELECT 'bare', '$table', '$name', $lookup";
}

# The same for a login, on the table that is not partitioned by name.  It locks
# only the partitions that it searches, which EXPLAIN counts.
sub bare_login
{
	my $name = 'Permanent' . pick(1 .. 20);
	my $query = "SELECT 'bare', 'partitioned', '$name', count(*) > 0
		FROM partitioned WHERE username = '$name'";

	return pick(($query) x 3, "EXPLAIN ANALYZE $query");
}

# Ends a transaction in two phases.
sub prepared
{
	my ($transaction_id, $ending) = @_;
	return
		"PREPARE TRANSACTION '$transaction_id';\n"
	  . _sleep(0.1)
	  . "$ending PREPARED '$transaction_id';\n";
}

# The rollback would release the table, but not the sequence that pg_repack's
# trigger has used.  The next write could then deadlock with pg_repack, so the
# tables that it runs on are locked first.
sub _rolled_back_sign_up
{
	my ($table, $writer) = @_;
	my $lock = "LOCK ONLY $table IN ROW EXCLUSIVE MODE;";

	return join '', $TABLES{$table}{partitions} ? () : $lock, 'SAVEPOINT s;',
	  sign_up($table, $writer), "ROLLBACK TO s;\n";
}

# A writer keeps to its own rows, so it has no reason to meet any error.
sub _write
{
	my ($table, $writer) = @_;
	my $some = "writer = $writer AND id % 50 = " . int rand 50;

	return pick(
		(map { sign_up($table, $writer) } 1 .. 4),
		"UPDATE $table SET username = name_of(nextval('numbers')) WHERE $some;\n",
		"UPDATE $table SET deleted = NOT deleted WHERE $some;\n",
		"UPDATE $table SET realm = (realm + 1) % 3 WHERE $some;\n",
		"DELETE FROM $table WHERE $some;\n",
		_rolled_back_sign_up($table, $writer),
		"SET LOCAL session_replication_role = replica;\n",
		_delete_old($table, $writer),
		_sleep(0.03));
}

sub _delete_old
{
	my ($table, $writer) = @_;
	return "DELETE FROM $table WHERE writer = $writer
		AND id < (SELECT last_value FROM numbers) - $WINDOW;\n";
}

sub writer
{
	my ($writer, $transaction_id) = @_;

	return _on_some_table(
		sub {
			my ($table) = @_;
			return join '', "BEGIN;\n",
			  (map { _write($table, $writer) } 0 .. rand 3),
			  rand() < 0.1 ? _lock($table) . compare($table, ':epoch') : (),
			  pick(('COMMIT') x 9,
				'ROLLBACK',
				map { prepared($transaction_id, $_) } qw(COMMIT ROLLBACK));
		});
}

# Writer 0 stands for the migrations.  One of them may replace the table: so
# rebuild() is called under a lock, and VACUUM may skip the table in silence.
sub maintenance
{
	my $table = pick(sort keys %TABLES);
	my $rebuild = "BEGIN; LOCK ONLY $table IN ACCESS SHARE MODE;
		SELECT username_bloom.rebuild('$table'); COMMIT";

	return pick(
		($rebuild) x 3,
		_delete_old($table, 0)
		  . "SET client_min_messages = error;
			VACUUM (INDEX_CLEANUP on) $table; SET client_min_messages = warning");
}

1;
