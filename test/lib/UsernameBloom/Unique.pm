# A table "users" whose names are unique across its partitions, and checks of it.
package UsernameBloom::Unique;

use strict;
use warnings;
use Exporter qw(import);

use Test::More;

our @EXPORT_OK = qw(unique_users error_of is_enforced);

# SQL for the table, with names such as user1, whose ids are ten times that number.
# Partition users_N takes the ids from 100 * N on; 1 and 2 are below users_mid,
# which has room up to 399.  A row gets its entry in users_key before that in
# the primary key, and an update of visits is never heap-only.
sub unique_users
{
	return q{
		CREATE TABLE users (id int, username text, email text, visits int DEFAULT 0)
			PARTITION BY RANGE (id);
		CREATE TABLE users_0 PARTITION OF users FOR VALUES FROM (0) TO (100);
		CREATE TABLE users_mid PARTITION OF users FOR VALUES FROM (100) TO (400)
			PARTITION BY RANGE (id);
		CREATE TABLE users_1 PARTITION OF users_mid FOR VALUES FROM (100) TO (200);
		CREATE TABLE users_2 PARTITION OF users_mid FOR VALUES FROM (200) TO (300);
		CREATE TABLE users_4 PARTITION OF users FOR VALUES FROM (400) TO (500);
		CREATE INDEX users_key ON users (username);
		ALTER TABLE users ADD PRIMARY KEY (id);
		CREATE INDEX users_visits ON users (visits);
		INSERT INTO users SELECT 10 * n, 'user' || n FROM generate_series(1, 49) n
			WHERE n / 10 <> 3;
		SELECT username_bloom.attach('users_key', 0.000001, 10000);
		SELECT username_bloom.add_unique('users_key');};
}

# The SQLSTATE and message of the first error, or an empty string
sub error_of
{
	my ($node, $sql, %options) = @_;
	my (undef, undef, $messages) = $node->psql($options{dbname} // 'postgres',
		"\\set VERBOSITY verbose\n$sql");

	return $messages =~ /ERROR:\s+(.*)/ ? $1 : '';
}

# One test: the key is shown as unique, and each partition takes a new name, but
# not another partition's, even from a replica's session.  Changes no row.
sub is_enforced
{
	my ($node, $test_name, %options) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(
		$node->sql(
			q{BEGIN;
			SET LOCAL session_replication_role = replica;
			CREATE FUNCTION pg_temp.refuser(id int, name text) RETURNS text
			LANGUAGE plpgsql AS $$
			DECLARE
				refuser text;
			BEGIN
				INSERT INTO users (id, username) VALUES (id, name);
				RETURN 'none';
			EXCEPTION WHEN unique_violation THEN
				GET STACKED DIAGNOSTICS refuser = CONSTRAINT_NAME;
				RETURN refuser;
			END $$;
			SELECT DISTINCT username_bloom.is_unique('users_key'),
				pg_temp.refuser(place + 98, 'free' || place),
				pg_temp.refuser(place + 99, CASE place WHEN 0 THEN 'user49' ELSE 'user1' END)
			FROM unnest('{0,100,200,400}'::int[]) place;
			ROLLBACK}, %options),
		't|none|users_key',
		$test_name);
}

1;
