# A table whose builds can be made to last for many seconds, or to fail.
#
# Its index has an equality of its own, so the worker must call the matching
# hash function for each key, and that function obeys the table "pace".
package UsernameBloom::PacedBuild;

use strict;
use warnings;

use Exporter qw(import);
use Test::Builder;

our @EXPORT_OK = qw(create_paced_table set_pace start_slow_build
  paced_table_is_exact);

# The table is "paced".  Its index has 4,000 pages of two keys each.
sub create_paced_table
{
	my ($node, %options) = @_;

	$node->sql(<<~'SQL', %options);
		CREATE TABLE pace AS SELECT 'fast' AS pace;
		CREATE FUNCTION paced_hash(key text, seed bigint) RETURNS bigint
		LANGUAGE plpgsql AS $$
		BEGIN
			IF (SELECT query LIKE 'building%'
				FROM pg_stat_get_activity(pg_backend_pid())) THEN
				CASE (TABLE public.pace)
					WHEN 'slow' THEN PERFORM pg_sleep(0.002);
					WHEN 'failing' THEN RAISE 'the hash function is out of order';
					ELSE NULL;
				END CASE;
			END IF;
			RETURN hashtextextended(key, seed);
		END $$;

		CREATE OPERATOR === (FUNCTION = texteq, LEFTARG = text, RIGHTARG = text,
			RESTRICT = eqsel, JOIN = eqjoinsel);
		CREATE OPERATOR CLASS paced_ops FOR TYPE text USING hash AS
			OPERATOR 1 ===, FUNCTION 1 hashtext(text),
			FUNCTION 2 paced_hash(text, bigint);
		CREATE OPERATOR CLASS paced_ops FOR TYPE text USING btree AS
			OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 ===, OPERATOR 4 >=,
			OPERATOR 5 >, FUNCTION 1 bttextcmp(text, text);

		CREATE TABLE paced WITH (autovacuum_enabled = off) AS
		SELECT rpad('user' || i, 350, '.') AS username
		FROM generate_series(1, 8000) i;
		CREATE UNIQUE INDEX paced_key ON paced (username paced_ops)
		WITH (fillfactor = 10);
		ANALYZE paced;
		SQL
	return;
}

# The pace is fast, slow or failing, and applies to a running build too.
sub set_pace
{
	my ($node, $pace, %options) = @_;

	$node->sql("UPDATE pace SET pace = '$pace'", %options);
	return;
}

# Attaches or rebuilds, and returns the worker's pid once it is scanning.
sub start_slow_build
{
	my ($node, %options) = @_;
	my $dbname = $options{dbname} // 'postgres';
	my $worker = "FROM pg_stat_activity WHERE datname = '$dbname'
		AND backend_type = 'username_bloom worker' AND wait_event = 'PgSleep'";

	set_pace($node, 'slow', %options);
	$node->sql(
		"SELECT CASE WHEN EXISTS (SELECT FROM username_bloom.filters
				WHERE table_name = 'paced'::regclass)
			THEN username_bloom.rebuild('paced')::text
			ELSE username_bloom.attach('paced')::text END", %options);
	$node->wait_until("SELECT EXISTS (SELECT $worker)");
	return $node->sql(
		"SELECT pid FROM pg_stat_activity
		 WHERE datname = '$dbname' AND backend_type = 'username_bloom worker'");
}

# One test; the options are those of answers_exactly.  The gate calls no hash
# function that is written in PL/pgSQL.
sub paced_table_is_exact
{
	my ($node, $test_name, %options) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $node->answers_exactly(
		'paced', $test_name,
		matches => 't.username === n',
		gated => 0,
		%options);
}

1;
