# A hot standby keeps filters of its own from WAL replay.  One that cannot, or
# is not asked to, replays as ever and answers from the index.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby);

# Row i holds the value below, and so does the name that is asked about.
my $NAME = q{'User' || i};
my %INDEXES = (
	text => {},
	varchar => { type => 'varchar(30)', index => '(username DESC)' },
	padded => { type => 'char(30)', asked => "($NAME || ' ')::bpchar" },
	name => { type => 'name', value => "($NAME)::name" },
	integer => { type => 'int', value => '-i' },
	uuid => { type => 'uuid', value => 'md5(i::text)::uuid' },
	compressed => { value => "repeat($NAME, 150)" },
	pattern => { index => '(username text_pattern_ops) INCLUDE (realm)' },
	lowered => {
		index => '(lower(username))',
		asked => "upper($NAME)",
		matches => 'lower(username) = lower(n)'
	},
	partial => {
		index => '(username) WHERE realm = 1',
		matches => 'username = n AND realm = 1'
	},
	two_columns => {
		index => '(realm, username)',
		before => '1,',
		matches => 'username = n AND realm = 1'
	},
	null_part => {
		index => '(realm, username)',
		before => 'NULL::int,',
		matches => 'username = n AND realm IS NULL'
	},
	duplicates => { value => q{'User' || i / 4}, repeats => 1 },
	partitioned => { partitioned => 1 },
	caseless => { type => 'citext', value => "($NAME)::citext", hashed => 1 },
	numeric => { type => 'numeric', value => 'i / 10.0', hashed => 1 },);

$_ = {
	type => 'text',
	index => '(username)',
	value => $NAME,
	before => '',
	matches => 'username = n',
	%$_
  }
  for values %INDEXES;

sub create_table
{
	my ($kind) = @_;
	my ($type, $index) = @{ $INDEXES{$kind} }{qw(type index)};
	my $table = "${kind}_names";
	my $partitions = $INDEXES{$kind}{partitioned}
	  && "PARTITION BY HASH (username);
		CREATE TABLE even PARTITION OF $table FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE odd PARTITION OF $table FOR VALUES WITH (MODULUS 2, REMAINDER 1)";
	my $unique = $INDEXES{$kind}{repeats} ? '' : 'UNIQUE';

	return
	  "CREATE TABLE $table (realm int, username $type) @{[ $partitions // '' ]};
		CREATE $unique INDEX ${kind}_key ON $table $index;
		SELECT username_bloom.attach('${kind}_key');";
}

sub insert_rows
{
	my ($from, $to) = @_;

	return join '', map {
		"INSERT INTO ${_}_names SELECT nullif(i % 3, 0), $INDEXES{$_}{value}
		 FROM generate_series($from, $to) i ORDER BY md5(i::text);"
	} sort keys %INDEXES;
}

# Wrong answers, whether some names are taken, and whether the filter rules out
# most free ones.  Dies unless gated SQL agrees.
sub answers
{
	my ($node, $kind) = @_;
	my ($value, $asked, $before, $matches) =
	  @{ $INDEXES{$kind} }{qw(value asked before matches)};
	my $arguments = "'${kind}_key', $before n";
	my $names =
	  "(SELECT @{[ $asked // $value ]} FROM generate_series(1, 3000) i) names(n)";
	my ($gate_agrees) = $node->gated_agrees(
		"SELECT n FROM $names
		 WHERE EXISTS (SELECT FROM ${kind}_names WHERE $matches OFFSET 0)");

	die "the gate changed an answer for the $kind index" if !$gate_agrees;
	return $node->sql(
		"SET username_bloom.gate_queries = off;
		 SELECT count(*) FILTER (WHERE username_maybe_taken($arguments) <> taken),
			bool_or(taken),
			avg(username_bloom.might_contain($arguments)::int)
				FILTER (WHERE NOT taken) < 0.1
		 FROM $names,
			LATERAL (SELECT EXISTS (SELECT FROM ${kind}_names WHERE $matches)) t(taken)"
	);
}

my $primary =
  launch_primary('primary', conf => 'wal_consistency_checking = btree');
$primary->sql(
	join '',
	'CREATE EXTENSION citext;',
	(map { create_table($_) } sort keys %INDEXES),
	insert_rows(1, 100));
$primary->sql('CREATE UNLOGGED TABLE unlogged (username text UNIQUE)');
$primary->attach('unlogged');

my $standby = launch_standby('standby', $primary);
my $cascaded = launch_standby('cascaded', $standby);
my $switched_off =
  launch_standby('off', $primary, conf => 'username_bloom.standby = off');
my $without_library =
  launch_standby('bare', $primary, conf => q{shared_preload_libraries = ''});

my @bytewise = grep { !$INDEXES{$_}{hashed} } sort keys %INDEXES;
my $ready = 'SELECT bool_and(username_bloom.wait_ready(index::regclass))
	FROM unnest(ARRAY[' . join(', ', map { "'${_}_key'" } @bytewise) . ']) index';
my $builds = 'SELECT sum(builds) FROM username_bloom.filters';

is($_->sql($ready), 't', 'the ' . $_->name . ' builds its filters')
  for $standby, $cascaded;
my $builds_before = $standby->sql($builds);

$primary->sql(insert_rows(101, 2000));
$primary->wait_for_catchup($_) for $standby, $switched_off, $without_library;
$standby->wait_for_catchup($cascaded, 'replay', $primary->lsn('flush'));

for my $node ($standby, $cascaded)
{
	is(answers($node, $_),
		'0|t|t', "$_ keys are followed on the " . $node->name)
	  for @bytewise;
}
is($standby->sql($builds), $builds_before, 'by replay, with no further build');

for my $kind (grep { $INDEXES{$_}{hashed} } sort keys %INDEXES)
{
	is(answers($standby, $kind), '0|t|f', "$kind keys are left to the index");
	like($standby->status("${kind}_key", 'state, reason'),
		qr/^bypassed\|.*standby/, 'and the view says why');
}
like($standby->status('unlogged', 'state, reason'),
	qr/^bypassed\|.*unlogged/, 'so it does for an unlogged table');

for my $case (
	[ $switched_off, 'with the setting off', qr/username_bloom\.standby/ ],
	[ $without_library, 'without the library', qr/shared_preload_libraries/ ])
{
	my ($node, $how, $fix) = @$case;

	is(answers($node, 'lowered'), '0|t|f', "$how, the index answers");
	like($node->status('lowered_key', 'state, reason'),
		qr/^bypassed\|.*$fix/, 'and the view names the setting');
}

done_testing();
