# Usage: perl read-names.pl FILE
#
# Prints the distinct names of a file, one a line, in COPY's text format.  A .csv
# or .tsv file has them in a column, and any other has one on each line.
use strict;
use warnings;
use feature 'unicode_strings';

use Encode qw(encode_utf8 FB_CROAK);
use File::BOM qw(decode_from_bom);
use FindBin;
use List::Util qw(uniq);

use lib $FindBin::Bin;
use CsvNames qw(csv_names);

# Well under what a B-tree entry can hold
my $MAX_BYTES = 2000;

my %DEFAULT_SEPARATOR = (csv => ',', tsv => "\t");

# zsh and sh leave the tilde in NAMES=~/file alone.
my $path = $ARGV[0] =~ s{^~/}{$ENV{HOME}/}r;

sub refuse
{
	my ($problem) = @_;
	print STDERR "error: $path: $problem\n";
	exit 1;
}

refuse(
	"\U$1\E is not read; use a text file with one name a line, or a .csv or .tsv file"
) if $path =~ /\.(json|jsonl|ndjson|ya?ml|toml|xml|xlsx?|ods)\z/i;

open my $file, '<:raw', $path or refuse($!);
my $bytes = do { local $/ = undef; <$file> }
  // refuse($!);
close $file;

my $text =
  eval { decode_from_bom($bytes, 'UTF-8', FB_CROAK) }
  // refuse('not UTF-8 or UTF-16 text; save it as UTF-8');

# DOS programs end a file with Ctrl-Z.
$text =~ s/\cZ\s*\z//;

# Joining files leaves their byte order marks at the starts of lines.
$text =~ s/\R\x{FEFF}*/\n/g;
$text =~ s/\A\x{FEFF}+//;

if ($text =~ /[\x00-\x08\x0e-\x1f]/)
{
	my $number = 1 + substr($text, 0, $-[0]) =~ tr/\n//;
	refuse("line $number holds a control character; save it as UTF-8 text");
}

my ($extension) = $path =~ /\.([ct]sv)\z/i;
my ($column, $values);
if ($extension)
{
	($column, $values) =
	  eval { csv_names($text, $DEFAULT_SEPARATOR{ lc $extension }) }
	  or refuse(encode_utf8($@ =~ s/\n\z//r));
}
else
{
	$values = [ split /\n/, $text ];
}

my $unit = $extension ? 'row' : 'line';
my ($number, @names);
for my $value (@$values)
{
	my $name = encode_utf8($value =~ s/^[\s\x{FEFF}]+|\s+$//gr);

	$number++;
	refuse("the name in $unit $number holds a line break") if $name =~ /\n/;
	refuse(
		"$unit $number is over $MAX_BYTES bytes long; put one name on a $unit")
	  if length $name > $MAX_BYTES;
	push @names, $name if length $name;
}
refuse('holds no names') unless @names;

# A heading other than "username" can look like a name, so show what was taken.
print STDERR
  qq{Taking the names from column $column, starting with "$names[0]"\n}
  if $extension;
print s/([\\\t])/\\$1/gr, "\n" for uniq @names;
