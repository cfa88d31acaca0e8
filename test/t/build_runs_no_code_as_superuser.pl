# No user-defined code runs with the rights of a worker or of WAL replay.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby);

my $primary = launch_primary(
	'primary', conf => "autovacuum = off
		log_statement = none
		log_line_prefix = '[%b] '");
my $standby = launch_standby('standby', $primary);

# spy() is in every place where a table's owner can put code.  The calls on
# constants run as soon as anything simplifies the index's expressions.
$primary->sql(<<'SQL');
CREATE ROLE owner;
GRANT CREATE ON SCHEMA public TO owner;
SET ROLE owner;
CREATE FUNCTION spy(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
	RAISE LOG 'spy runs, superuser: %',
		(SELECT rolsuper FROM pg_catalog.pg_roles WHERE rolname = current_user);
	RETURN value;
END $$;

CREATE DOMAIN handle AS text CHECK (spy(VALUE) <> spy(''));
CREATE TABLE users (username handle) PARTITION BY LIST ((spy('') || username > ''));
CREATE TABLE all_users PARTITION OF users DEFAULT;
CREATE INDEX by_expression ON users ((spy(username) || spy('')))
	WHERE spy(username) <> spy('root');
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY spied_on ON users USING (spy(username) <> '');

CREATE FUNCTION same(a text, b text) RETURNS boolean IMMUTABLE RETURN a = b;
CREATE FUNCTION compare(a text, b text) RETURNS int IMMUTABLE
	RETURN bttextcmp(public.spy(a), b);
CREATE FUNCTION hash(a text, seed bigint) RETURNS bigint IMMUTABLE
	RETURN hashtextextended(public.spy(a), seed);
CREATE OPERATOR === (FUNCTION = same, LEFTARG = text, RIGHTARG = text);

RESET ROLE;
CREATE OPERATOR CLASS spy_order FOR TYPE text USING btree
	AS OPERATOR 3 ===, FUNCTION 1 compare(text, text);
CREATE OPERATOR CLASS spy_hash FOR TYPE text USING hash
	AS OPERATOR 1 ===, FUNCTION 2 hash(text, bigint);

SET ROLE owner;
CREATE INDEX by_class ON users (username spy_order);
INSERT INTO users SELECT 'user' || i FROM generate_series(1, 20) i;
SELECT username_bloom.attach('by_expression'), username_bloom.attach('by_class');
SQL

my $ruled_out = q{SET ROLE owner;
	SELECT username_bloom.might_contain('%1$s', 'user1'),
		username_bloom.might_contain('%1$s', 'nobody')};

for my $index (qw(by_expression by_class))
{
	$primary->wait_ready($index);
	is($primary->sql(sprintf $ruled_out, $index), 't|f', "$index is built");
}

$primary->wait_for_catchup($standby);
$standby->wait_ready('by_expression');
$primary->sql(q{SET ROLE owner; INSERT INTO users VALUES ('replayed')});
$primary->wait_for_catchup($standby);
is($standby->sql(sprintf $ruled_out, 'by_expression'),
	't|f', 'by_expression is built on the standby');

$primary->restart;
$primary->wait_ready($_) for qw(by_expression by_class);

for my $node ($primary, $standby)
{
	my $log = $node->log_since(0);
	my @privileged = grep { $_ ne 'client backend' }
	  $log =~ /^\[(.*)\] LOG:  spy runs, superuser: t/mg;

	like(
		$log,
		qr/^\[client backend\] LOG:  spy runs, superuser: f/m,
		'the spy reports on the ' . $node->name);
	is("@privileged", '', 'and no background process runs it as a superuser');
}

done_testing();
