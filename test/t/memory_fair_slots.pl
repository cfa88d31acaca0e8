# Slots go to the filters with the most names, and the log tells who goes without.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node =
  UsernameBloom::Node->launch('main', conf => 'username_bloom.max_filters = 2');
my @other = (dbname => 'other');
$node->sql('CREATE DATABASE other');
$node->sql('CREATE EXTENSION username_bloom', @other);

# One test.  This reads shared memory alone, and so asks for no build.
sub in_use_are
{
	my ($tables, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(
		$node->poll_query_until(
			'postgres',
			"SELECT string_agg(split_part(index_name, '_', 1), ' ' ORDER BY index_name)
			 FROM username_bloom.server_filters WHERE state <> 'bypassed'
			 HAVING bool_and(state = 'ready')", $tables),
		$test_name);
}

# The lines about a filter's state, as "bypasses: reason" and "uses"
sub logged
{
	my ($table) = @_;
	my $line = qr/LOG:  username_bloom (bypasses|uses) the filter of index/;
	my $log = $node->log_since(0);
	my @lines;

	while ($log =~ /$line "${table}_\w+" in database "\w+"(?: again|(:[^;]*))/g)
	{
		push @lines, $1 . ($2 // '');
	}
	return \@lines;
}

for my $table (qw(empty1 empty2))
{
	$node->create_users($table, 0, @other);
	$node->attach($table, arguments => 'capacity => 1000000', @other);
}
my %names = (few => 100, many => 300, more => 200);
$node->create_users($_, $names{$_}) for keys %names;
$node->attach($_) for qw(few many);
in_use_are('few many', 'empty tables give their slots to tables with names');
like(
	$node->status('empty1', 'state, reason', @other),
	qr/^bypassed\|every filter slot is taken/,
	'and say why');

$node->attach('more');
in_use_are('many more', 'the filter with the fewest names goes without');
$node->answers_exactly($_, "$_ is exact in a slot that was another's")
  for qw(many more);
$node->answers_exactly('few', 'the index answers for it', in_use => 0);
is( $node->sql(
		"SELECT wanted_bytes > 0, held_bytes FROM username_bloom.server_filters
		 WHERE index_name = 'few_username_key'"),
	't|0',
	'a filter without a slot is listed too');

my (undef, $ready, $notice) =
  $node->psql('postgres', "SELECT username_bloom.wait_ready('few', '20 ms')");
is($ready, 'f', 'wait_ready times out');
like(
	$notice,
	qr/NOTICE:  the filter is not ready: every filter slot is taken/,
	'and gives the reason');

$node->sql('ALTER TABLE many DISABLE TRIGGER ALL');
in_use_are('few more', 'a filter that is out of use gives up its slot');
$node->sql('ANALYZE many');
$node->add_users('many', 301, 400);
$node->attach('many');
in_use_are('many more', 'and gets one again once it is repaired');
$node->answers_exactly('many', 'with the names that it missed');

$node->add_users('few', 101, 500);
$node->sql('ANALYZE few');
in_use_are('few many', 'a table that has grown gets a slot');

$node->stop;
is_deeply(
	logged('many'),
	[
		'bypasses: trigger username_bloom_many_username_key on public.many is disabled',
		'uses'
	],
	'the log says once why a filter is bypassed, and once that it is back');
is_deeply(
	logged('few'),
	[ ('bypasses: every filter slot is taken', 'uses') x 2 ],
	'also each time that it loses its slot');

$node->start;
in_use_are('few many', 'a clean restart changes nothing');
$node->stop('immediate');
$node->start;
$node->wait_until('SELECT count(*) = 5 FROM username_bloom.server_filters');
in_use_are('few many', 'nor does a crash');

done_testing();
