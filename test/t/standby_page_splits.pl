# A standby finds the new key in every kind of page split, at every place on the
# page.
use strict;
use warnings;

use List::Util qw(uniq);
use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby btree_records);

my $primary = launch_primary('primary', conf => 'autovacuum = off');
my $standby = launch_standby('standby', $primary);

# Twenty names fill a page.  Partitions 0 to 20 have just one, the rightmost;
# 21 to 41 have more.  Each is split by a name at a place of its own.
my $NAME = q{rpad(to_char(part, 'FM00') || to_char(%s, 'FM000'), 388)};
my $OLD_NAMES = sprintf "SELECT part, $NAME FROM generate_series(0, 41) part,
	generate_series(1, CASE WHEN part < 21 THEN 20 ELSE 30 END) i", 'i * 2';
my $NEW_NAMES = sprintf "SELECT part, $NAME FROM generate_series(0, 41) part",
  'part % 21 * 2 + 1';

sub kind_of_split
{
	my ($record) = @_;
	my ($side) = $record =~ /SPLIT_([LR])/ or return;

	return join ' ', $side, $record =~ /blkref #2/ ? 'inner' : 'rightmost',
	  $record =~ /blkref #0[^#]*FPW/ ? 'imaged' : 'plain';
}

for my $table (qw(plain imaged))
{
	$primary->sql(
		"CREATE TABLE $table (part int, username text) PARTITION BY LIST (part);
		 SELECT format('CREATE TABLE ${table}_%s PARTITION OF $table FOR VALUES IN (%1\$s)', i)
		 FROM generate_series(0, 41) i \\gexec
		 INSERT INTO $table $OLD_NAMES;
		 CREATE INDEX ${table}_key ON $table (username) WITH (fillfactor = 100);
		 SELECT username_bloom.attach('${table}_key')");
	$primary->wait_for_catchup($standby);
	$standby->wait_ready($table);

	$primary->sql('CHECKPOINT') if $table eq 'imaged';
	my $start = $primary->lsn('insert');
	$primary->sql("INSERT INTO $table $NEW_NAMES");
	is_deeply(
		[ uniq sort map { kind_of_split($_) } btree_records($primary, $start) ],
		[ map { ("$_ inner $table", "$_ rightmost $table") } qw(L R) ],
		"$table pages split to the left and right, rightmost and not");

	$primary->wait_for_catchup($standby);
	is( $standby->sql(
			"SELECT count(*) FILTER (WHERE username_maybe_taken('$table', name)),
				username_bloom.might_contain('$table', 'nobody')
			 FROM ($NEW_NAMES) added(part, name)"),
		'42|f',
		"the standby's filter has each new name");
	is($standby->status($table, 'builds'), 1, 'from replay alone');
}

done_testing();
