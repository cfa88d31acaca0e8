# A dump and a saved copy that release 1.0.0 wrote still open.
use strict;
use warnings;

use Config;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::Piece;
use UsernameBloom::Node;

my $FIXTURES = 'test/fixtures/1.0.0';

my $node = UsernameBloom::Node->new('main');
$node->init;
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'username_bloom'");
$node->start;

# First, so that the objects get the OIDs that the saved copy names
$node->sql(slurp_file("$FIXTURES/schema.sql"));

sub filters_work
{
	my ($occasion, @in) = @_;

	$node->wait_ready($_, @in) for qw(users members);
	is( $node->sql(
			'SELECT index_name, is_default, target_rate, capacity
			 FROM username_bloom.filters ORDER BY target_rate', @in),
		"members_active|f|0.001|300\nusers_lower|t|0.01|500",
		"$occasion: the filters keep their options");

	$node->sql(
		"INSERT INTO users VALUES ('Newcomer');
		 INSERT INTO members VALUES ('newcomer', true)", @in);
	$node->answers_exactly(
		'users', "$occasion: an index on an expression is exact",
		matches => 'lower(t.username) = lower(n)',
		@in);
	$node->answers_exactly(
		'members', "$occasion: a partial, partitioned index is exact",
		matches => 't.username = n AND t.active',
		@in);
	return;
}

# A saved copy is loaded only after the shutdown that its header names.  This
# puts the stopped node's in bytes 8 to 39, and leaves the rest as it was.
sub install_saved_copy
{
	my $copy = slurp_file("$FIXTURES/saved_copy.bin");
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
	my $offset = $node->log_end;
	$node->start;
	filters_work('the saved copy', gated => 0);

	my ($refusal) =
	  $node->log_since($offset) =~ /username_bloom\.filters": (.*)/;
	my $builds =
	  $node->sql('SELECT array_agg(builds) FROM username_bloom.filters');
	my $outcome = ($refusal // 'loaded') . ", builds $builds";

	is( $outcome,
		'its format version is unknown, builds {1,1}',
		'the saved copy, which does not identify its hash, is rebuilt');
}

$node->sql('CREATE DATABASE restored');
$node->sql(slurp_file("$FIXTURES/dump.sql"), dbname => 'restored');
filters_work('the dump', dbname => 'restored');

$node->sql('CREATE DATABASE later');
$node->sql(slurp_file('test/fixtures/1.1.0/dump.sql'), dbname => 'later');
$node->wait_ready('people', dbname => 'later');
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
