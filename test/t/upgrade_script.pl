# ALTER EXTENSION UPDATE leaves the same objects as a fresh CREATE EXTENSION.
use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;

# Databases were created from these scripts, so a change needs a new version.
my %RELEASED = (
	'1.0.0' =>
	  '7da21cf4b0d1e1a4679899660f1dfefa71352382741ce8304dd2695df8146913',
	'1.1.0' =>
	  '2ade437cdc0abee3bb9aead061f5695d3610090769f16260c3fec9206213fbbd');

my %RELEASED_UPDATES = ('1.0.0--1.1.0' =>
	  'e0e50865bac5d3730d6a58362f2023bede8bc76be20ff85f15af87f78c838456');

my %SETUPS = (
	'by default' => {},
	'in another schema' => {
		before => 'CREATE SCHEMA "Other Schema"',
		clause => 'SCHEMA "Other Schema"'
	},
	'with default privileges that withhold EXECUTE' => {
		before =>
		  'ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC'
	},
	'with default privileges that grant more' => {
		before => 'ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO app;
			ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app'
	});

my $node = UsernameBloom::Node->launch('main');
$node->sql('CREATE ROLE app');

# With --binary-upgrade, pg_dump describes each member of an extension, of
# whatever kind, with its grants and comments.  This leaves out the OIDs and
# transaction IDs, and the order of the objects and of their grants.
sub objects
{
	my ($dump, $errors) = run_command(
		[
			qw(pg_dump --schema-only --binary-upgrade --dbname),
			$node->connstr('scratch')
		]);
	my %objects;

	die "pg_dump failed: $errors" if $errors;
	$dump =~
	  s/^.*(?:binary_upgrade_set_next_|relfrozenxid|\\(?:un)?restrict ).*\n?//gm;
	for my $entry (split /^-- Name: /m, $dump)
	{
		my ($name, @lines) = grep { !/^(?:--)?$/ } split /\n/, $entry;

		@lines = sort @lines if $name =~ /Type: ACL/;
		$objects{$name} .= join "\n", @lines;
	}
	return \%objects;
}

sub run_in_scratch
{
	my ($sql) = @_;
	return $node->sql($sql, dbname => 'scratch');
}

# The objects after creating the extension at a version, and updating it
sub objects_from
{
	my ($version, $setup) = @_;

	$node->sql(
		'SET client_min_messages = warning;
		DROP DATABASE IF EXISTS scratch WITH (FORCE); CREATE DATABASE scratch');
	run_in_scratch(
		join ' ',
		$setup->{before} // '',
		"; CREATE EXTENSION username_bloom VERSION '$version'",
		$setup->{clause} // '',
		'; SET client_min_messages = warning',
		'; ALTER EXTENSION username_bloom UPDATE');
	return objects();
}

my $current = $node->sql(
	"SELECT extversion FROM pg_extension WHERE extname = 'username_bloom'");
my $scripts = $node->config_data('--sharedir') . '/extension/username_bloom';

# Without it, CREATE EXTENSION would itself run the update scripts.
ok(-f "$scripts--$current.sql", "$current has a full script");

my %checksums = (%RELEASED, %RELEASED_UPDATES);
is(sha256_hex(slurp_file("$scripts--$_.sql")),
	$checksums{$_}, "the script $_ is as it was released")
  for sort keys %checksums;

for my $version (grep { $_ ne $current } sort keys %RELEASED)
{
	for my $name (sort keys %SETUPS)
	{
		is_deeply(
			objects_from($version, $SETUPS{$name}),
			objects_from($current, $SETUPS{$name}),
			"updated from $version equals fresh, $name");
	}
}

my $previous = objects_from($current, {});
for my $change (
	'ALTER FUNCTION username_maybe_taken(text) VOLATILE',
	'ALTER FUNCTION username_maybe_taken(text) PARALLEL RESTRICTED',
	'ALTER FUNCTION username_maybe_taken(text) COST 12345',
	'ALTER FUNCTION username_maybe_taken(text) SUPPORT textlike_support',
	'REVOKE EXECUTE ON FUNCTION username_bloom.feed FROM PUBLIC',
	'GRANT SELECT ON username_bloom.pool TO app',
	'GRANT CREATE ON SCHEMA username_bloom TO app',
	"COMMENT ON VIEW username_bloom.filters IS 'changed'",
	'ALTER VIEW username_bloom.filters RENAME state TO changed',
	'ALTER EXTENSION username_bloom DROP FUNCTION username_bloom.verify')
{
	run_in_scratch($change);
	my $changed = objects();

	ok(!eq_hash($changed, $previous), "the comparison notices $change");
	$previous = $changed;
}

done_testing();
