# A suggestion never cuts inside a grapheme cluster, as Perl's \X finds them, in
# any database encoding.
use strict;
use warnings;

use Encode qw(decode encode);
use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');

for my $encoding (qw(UTF8 SQL_ASCII WIN1252 WIN1258 EUC_JP))
{
	$node->sql(
		"CREATE DATABASE \"$encoding\" TEMPLATE template0 ENCODING '$encoding' LOCALE 'C'"
	);
	$node->sql(
		'CREATE EXTENSION username_bloom; CREATE TABLE users (username text UNIQUE)',
		dbname => $encoding);
}

# For each name, the stems that are suggested at one max_length or another
sub stems
{
	my ($encoding, @names) = @_;
	my $array = join ',', map { unpack 'H*', encode('UTF-8', $_) } @names;
	my $rows = $node->sql(
		"SELECT (SELECT string_agg(DISTINCT encode(convert_to(left(s, -1), 'UTF8'), 'hex'), ' ')
				 FROM generate_series(1, length(name) + 1) max_length,
					username_suggest_in(name, '{users}', 1, NULL, max_length, '') s)
		 FROM unnest('{$array}'::text[]) WITH ORDINALITY q (hex, position),
			convert_from(decode(hex, 'hex'), 'UTF8') name
		 ORDER BY position",
		dbname => $encoding);

	return map {
		[ map { decode('UTF-8', pack 'H*', $_) } split ]
	} split /\n/, $rows;
}

# The prefixes that are made of whole clusters
sub prefixes
{
	my ($name) = @_;
	my $prefix = '';

	return map { $prefix .= $_ } $name =~ /\X/g;
}

sub never_cuts_inside
{
	my ($encoding, $description, @names) = @_;
	my @stems = stems($encoding, @names);
	my @wrong;

	for my $i (0 .. $#names)
	{
		my %allowed = map { $_ => 1 } prefixes($names[$i]);

		push @wrong, sprintf '%vX', $names[$i]
		  if !$stems[$i]->@* || grep { !$allowed{$_} } $stems[$i]->@*;
	}
	return is_deeply(\@wrong, [], "$encoding: $description");
}

sub cuts_between_all
{
	my ($encoding, $description, $name) = @_;

	return is_deeply(
		stems($encoding, $name),
		[ prefixes($name) ],
		"$encoding: cuts between all characters of $description");
}

my @assigned = grep { /\p{Assigned}/ } map { chr } 0x21 .. 0xD7FF,
  0xF900 .. 0x1FFFF, 0xE0000 .. 0xE0FFF;
my @joining =
  grep { /[^\p{GCB=Other}\p{GCB=Control}\p{GCB=LV}\p{GCB=LVT}]/ } @assigned;
cmp_ok(scalar @joining, '>', 2000, 'Perl knows the code points that join');
never_cuts_inside(
	'UTF8',
	'each code point that can join a neighbour',
	map { "a$_$_\x{AC00}${_}z" } @joining);

# One or two of each kind that the rules for clusters tell apart
my @kinds = map { chr hex } qw(61 301 200D 200C FE0F 20E3 1F1EB 1F1F7 1F469
  2764 1F3FD E0067 1100 1161 11A8 AC00 AC01 600 915 93F 94D E01 E33 FF76 FF9E);
srand 1;
my @random =
  map {
	join '', 'a', @kinds[ map { rand @kinds } 1 .. 8 ]
  } 1 .. 1000;
never_cuts_inside($_, 'random sequences', @random) for qw(UTF8 SQL_ASCII);

my %NAMES = (
	'accented Latin' => "e\x{301}\x{E9}o\x{323}\x{302}z",
	'Cyrillic' => "\x{430}\x{434}\x{430}",
	'Arabic' => "\x{639}\x{64E}\x{644}\x{64A}",
	'Devanagari' => "\x{915}\x{935}\x{93F}\x{924}\x{93E}",
	'Thai' => "\x{E19}\x{E49}\x{E33}\x{E43}\x{E08}",
	'Lao' => "\x{E99}\x{ECD}\x{EC0}\x{E81}",
	'Japanese' => "\x{5C71}\x{304B}\x{3099}\x{30AB}\x{7530}",
	'Hangul' => "\x{D55C}\x{AE00}\x{AC00}",
	'a flag' => "ab\x{1F1EB}\x{1F1F7}",
	'emoji' => "a\x{1F469}\x{1F3FD}\x{200D}\x{1F4BB}\x{1F600}z");
cuts_between_all('UTF8', $_, $NAMES{$_}) for sort keys %NAMES;
cuts_between_all('SQL_ASCII', 'emoji in UTF-8', $NAMES{emoji});
cuts_between_all('WIN1258', 'Vietnamese', "Vi\x{EA}\x{323}t");
cuts_between_all('EUC_JP', 'Japanese', "\x{5C71}\x{30AB}\x{7530}");

# Unicode 15.1 made a conjunct one cluster, which an older Perl does not know.
is_deeply(
	stems('UTF8', "a\x{915}\x{94D}\x{937}\x{92E}"),
	[ 'a', "a\x{915}\x{94D}\x{937}", "a\x{915}\x{94D}\x{937}\x{92E}" ],
	'a conjunct is not cut');

# Nor does it know the marks that Unicode 15.0 added.
is_deeply(
	stems('UTF8', "a\x{E81}\x{ECE}\x{E82}"),
	[ 'a', "a\x{E81}\x{ECE}", "a\x{E81}\x{ECE}\x{E82}" ],
	'a Lao mark stays with its letter');

for my $encoding (qw(WIN1252 SQL_ASCII))
{
	is( $node->sql(
			q{SELECT s = E'a\x811' FROM username_suggest_in(E'a\x81\x81', '{users}', 1, NULL, 3) s},
			dbname => $encoding),
		't',
		"$encoding: a byte with no Unicode equivalent is one character");
}

done_testing();
