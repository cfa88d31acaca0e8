# Usage: perl read-names.pl FILE
#
# Prints the distinct names of a file, one a line, in COPY's text format.
use strict;
use warnings;
use feature 'unicode_strings';

use Encode qw(encode_utf8 FB_CROAK);
use File::BOM qw(decode_from_bom);
use List::Util qw(uniq);

# Well under what a B-tree entry can hold
my $MAX_BYTES = 2000;

# zsh and sh leave the tilde in NAMES=~/file alone.
my $path = $ARGV[0] =~ s{^~/}{$ENV{HOME}/}r;

sub refuse
{
	my ($problem) = @_;
	print STDERR "error: $path: $problem\n";
	exit 1;
}

open my $file, '<:raw', $path or refuse($!);
my $bytes = do { local $/ = undef; <$file> }
  // refuse($!);
close $file;

my $text =
  eval { decode_from_bom($bytes, 'UTF-8', FB_CROAK) }
  // refuse('not UTF-8 or UTF-16 text; save it as UTF-8');

# DOS programs end a file with Ctrl-Z.
$text =~ s/\cZ\s*\z//;

my ($number, @names);
for my $line (split /\R/, $text)
{
	# Joining files leaves their byte order marks at the starts of lines.
	my $name = encode_utf8($line =~ s/^[\s\x{FEFF}]+|\s+$//gr);

	$number++;
	refuse("line $number holds a control character; save it as UTF-8 text")
	  if $name =~ /[\x00-\x08\x0e-\x1f]/;
	refuse("line $number is over $MAX_BYTES bytes long; put one name on a line")
	  if length $name > $MAX_BYTES;
	push @names, $name if length $name;
}
refuse('holds no names') unless @names;

print s/([\\\t])/\\$1/gr, "\n" for uniq @names;
