# Between a root's split and the making of a new root, the metapage leads to a
# page that has only the left half of the keys.  A lookup still finds them all.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Replication qw(launch_primary btree_records);

my $primary = launch_primary('primary', conf => 'autovacuum = off');

# Wide keys soon fill an internal page.  There is no filter, so every name
# reaches the index.
$primary->sql(
	q{CREATE EXTENSION pageinspect;
	  CREATE FUNCTION wide(n int) RETURNS text RETURN lpad(n::text, 1000, '0');
	  CREATE TABLE users (username text);
	  ALTER TABLE users ALTER username SET STORAGE PLAIN;
	  CREATE UNIQUE INDEX users_key ON users (username)});
$primary->backup('empty');

my $start = $primary->lsn('insert');
$primary->sql(
	q{SELECT format('INSERT INTO users VALUES (wide(%s))', n)
	  FROM generate_series(200, 2, -2) n \gexec});

# The first new root is a leaf, and the second the parent of two leaves.
my @new_roots =
  map { /lsn: (\S+),.*NEWROOT/ } btree_records($primary, $start);

# How many index pages a new session reads to find the min or the max name
sub pages_for
{
	my ($node, $aggregate) = @_;
	my $pages = "pg_stat_get_xact_blocks_fetched('users_key'::regclass)";

	return $node->sql(
		"BEGIN;
		 SELECT $aggregate(username) AS name FROM users \\gset
		 SELECT $pages AS before \\gset
		 SELECT username_maybe_taken('users_key', :'name'::text) AS taken \\gset
		 SELECT $pages - :before WHERE :'taken'");
}

for my $level (0, 1)
{
	my $standby = UsernameBloom::Node->new("level_$level");

	$standby->init_from_backup($primary, 'empty', has_streaming => 1);
	$standby->append_conf(
		'postgresql.conf', "recovery_target_lsn = '$new_roots[$level + 1]'
		recovery_target_inclusive = off");
	$standby->start;
	$standby->wait_until("SELECT pg_get_wal_replay_pause_state() = 'paused'");
	is( $standby->sql(
			"SELECT btpo_level, btpo_next > 0
			 FROM bt_metap('users_key'), bt_page_stats('users_key', fastroot)"),
		"$level|t",
		"replay stops where the root, at level $level, has a right sibling");

	my $names = 'ARRAY(SELECT wide(n) FROM generate_series(1, 201) n)';
	is( $standby->sql(
			"SELECT count(*) FILTER (WHERE answer <> taken),
				count(*) FILTER (WHERE username_maybe_taken('users_key', name) <> taken),
				bool_or(taken)
			 FROM unnest($names, username_maybe_taken_each('users_key', $names)) u(name, answer),
				LATERAL (SELECT EXISTS (SELECT FROM users WHERE username = name)) e(taken)"
		),
		'0|0|t',
		'a batch and single lookups agree with EXISTS');
	is(pages_for($standby, 'max') - pages_for($standby, 'min'),
		1, 'the last name takes one step to the right');
	$standby->stop;
}

done_testing();
