# The dumps that earlier releases wrote still open, and their saved copy does
# no harm.
use strict;
use warnings;

use Config;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::Piece;
use UsernameBloom::Node;

my $FIXTURES = 'test/fixtures';
my %KEYS = (
	users => [ matches => 'lower(t.username) = lower(n)' ],
	people => [ column => 'login' ],
	members => [ matches => 't.username = n AND t.active' ]);

my $node = UsernameBloom::Node->new('main');
$node->init;
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'username_bloom'");
$node->start;

# First, so that the objects get the OIDs that the saved copy names
$node->sql(slurp_file("$FIXTURES/1.1.0/schema.sql"));
$node->sql(
	q{SELECT username_bloom.attach('people', capacity => 500, make_default => true)}
);

# Each release's database has the table "members", and one with the default.
sub filters_work
{
	my ($occasion, $default, @in) = @_;

	$node->wait_ready($_, @in) for $default, 'members';
	is( $node->sql(
			'SELECT table_name, is_default, target_rate, capacity
			 FROM username_bloom.filters ORDER BY target_rate', @in),
		"members|f|0.001|300\n$default|t|0.01|500",
		"$occasion: the filters keep their options");

	$node->sql(
		"INSERT INTO $default VALUES ('Newcomer');
		 INSERT INTO members VALUES ('newcomer', true)", @in);
	$node->answers_exactly($_, "$occasion: $_ is exact", $KEYS{$_}->@*, @in)
	  for $default, 'members';
	return;
}

# A saved copy is loaded only after the shutdown that its header names.  This
# puts the stopped node's in bytes 8 to 39, and leaves the rest as it was.
sub install_saved_copy
{
	my $copy = slurp_file("$FIXTURES/1.1.0/saved_copy.bin");
	my ($control) = do
	{
		local @ENV{qw(LC_ALL TZ)} = qw(C UTC0);
		run_command([ 'pg_controldata', $node->data_dir ]);
	};
	my %field = $control =~ /^(.*?): +(.*)$/mg;
	my ($high, $low) = split m{/}, $field{'Latest checkpoint location'};
	my $time = Time::Piece->strptime($field{'Time of latest checkpoint'},
		'%a %b %e %T %Y');

	substr $copy, 8, 32,
	  pack('L L Q Q q',
		$node->pg_version->major,
		$field{"Latest checkpoint's TimeLineID"},
		$field{'Database system identifier'},
		hex($high) << 32 | hex($low),
		$time->epoch);
	unlink $node->saved_copy or die "could not remove the saved copy: $!";
	append_to_file($node->saved_copy, $copy);
	return;
}

SKIP:
{
	skip 'the saved copy is of a 64-bit little-endian machine', 4
	  if $Config{byteorder} ne '12345678' || $Config{ptrsize} != 8;

	$node->stop;
	install_saved_copy();
	$node->start;
	filters_work('the saved copy of 1.1.0', 'people');
	is($node->sql('SELECT array_agg(builds) FROM username_bloom.filters'),
		'{1,1}', 'its format is an earlier one, so the filters were rebuilt');
}

for ([ '1.0.0', 'earlier', 'users' ], [ '1.1.0', 'later', 'people' ])
{
	my ($release, $database, $default) = @{$_};

	$node->sql("CREATE DATABASE $database");
	$node->sql(slurp_file("$FIXTURES/$release/dump.sql"), dbname => $database);
	filters_work("the dump of $release", $default, dbname => $database);
}

is( $node->sql(
		q{SELECT username_maybe_taken('user1'), username_maybe_taken('member1');
		  BEGIN;
		  CREATE TABLE shadow (LIKE people INCLUDING INDEXES);
		  ALTER TABLE people RENAME TO people_old;
		  ALTER TABLE shadow RENAME TO people;
		  COMMIT;
		  INSERT INTO people VALUES ('ada');
		  SELECT username_maybe_taken('ada')}, dbname => 'later'),
	"t|f\nt",
	'a default from 1.1.0 answers, and goes with its name in a swap');

done_testing();
