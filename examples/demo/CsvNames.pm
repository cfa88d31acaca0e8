# Finds the column of names in the text of a CSV or TSV file.
package CsvNames;

use strict;
use warnings;
use feature 'unicode_strings';

use Encode qw(encode_utf8);
use Exporter qw(import);
use List::Util qw(any first max reduce);
use Scalar::Util qw(looks_like_number);
use Text::CSV_XS;

our @EXPORT_OK = qw(csv_names);

# Of two that split as many rows, the first is less likely to be part of a
# value, as the comma is in "quill;1,5".
my @SEPARATORS = ("\t", ';', ',', '|');

# The separator and the header are sought in this many rows.
my $SAMPLE_ROWS = 100;

my $HEADING = qr/^user[ _-]?name$/i;

# Returns the rows with their cells trimmed, and the error that ended them, if
# any.  The library lets a first line like "sep=;" override the separator.
sub parse
{
	my ($bytes, $separator, @range) = @_;
	my $csv =
	  Text::CSV_XS->new(
		{ sep => $separator, binary => 1, allow_whitespace => 1 });

	open my $file, '<', $bytes or die "$!\n";
	my $rows = $csv->getline_all($file, @range);
	close $file;

	for my $row (@$rows)
	{
		s/^\s+|\s+$//g for @$row;
	}
	my ($code, $message) = $csv->error_diag;
	my $at_end = $code == 0 || $code == 2012;
	return ($rows, $at_end ? undef : $message =~ s/^\w+ - //r);
}

# The positions of a row's cells that are not empty
sub filled
{
	my ($row) = @_;
	my @columns = grep { length $row->[$_] } keys @$row;
	return @columns;
}

# The position of the row with a "username" heading, or undef.  Titles may stand
# above it, but must be narrower or set apart: a user can have that name too.
sub find_header
{
	my ($rows) = @_;
	my $widest = 0;

	for my $at (grep { $_ < $SAMPLE_ROWS } keys @$rows)
	{
		my $width = filled($rows->[$at]);

		return $at
		  if (any { /$HEADING/ } @{ $rows->[$at] })
		  && ($width > $widest || !filled($rows->[ $at - 1 ]));
		$widest = max($widest, $width);
	}
	return;
}

# The separator that gives the widest header, or else splits the most rows
sub find_separator
{
	my ($bytes, $default) = @_;
	my (%header_width, %rows_split);

	for my $separator (@SEPARATORS)
	{
		my ($rows) = parse($bytes, $separator, 0, $SAMPLE_ROWS);
		my $header = find_header($rows);

		$header_width{$separator} = defined $header ? @{ $rows->[$header] } : 0;
		$rows_split{$separator} = grep { @$_ > 1 } @$rows;
	}

	return reduce { $header_width{$b} > $header_width{$a} ? $b : $a } $default,
	  @SEPARATORS
	  if max(values %header_width);
	return reduce { $rows_split{$b} > $rows_split{$a} ? $b : $a } @SEPARATORS
	  if max(values %rows_split);
	return $default;
}

# Lists columns by their numbers, each with its first value.
sub describe
{
	my ($rows, @columns) = @_;
	my @descriptions;

	for my $column (@columns)
	{
		my $row = first { length $_->[$column] } @$rows;
		push @descriptions, sprintf '%d ("%.40s")', $column + 1,
		  $row->[$column] =~ s/\p{Cc}+/ /gr;
	}
	return join ', ', @descriptions;
}

# The "username" column of a table whose header is the row at this position.
# Empties the rows that hold no data.
sub column_by_heading
{
	my ($rows, $at) = @_;
	my @header = @{ $rows->[$at] };
	my @columns = grep { $header[$_] =~ $HEADING } keys @header;

	die 'several columns have the same heading: ',
	  describe([ \@header ], @columns), "; rename all but one\n"
	  if @columns > 1;

	for my $number (keys @$rows)
	{
		my $row = $rows->[$number];

		# Joining files repeats their header.
		@$row = () if $number <= $at || @header > 1 && "@$row" eq "@header";
		die 'row ', $number + 1, ' has more cells than the header; ',
		  "put quotes around a value that holds the separator\n"
		  if @$row > @header && max(-1, filled($row)) > $#header;
	}
	return $columns[0];
}

# True if a cell has letters, and is no number nor the mark of a missing one
sub is_text
{
	my ($cell) = @_;
	return
		 $cell =~ /\p{Letter}/
	  && !looks_like_number($cell)
	  && $cell !~ m{^(?:\#?n/?a|null|\\N|\#\S+[!?])$}i;
}

# The only column with text, or the only one that is not empty.  Empties the
# first row if it is a header, which shows by a word above a column of numbers.
sub column_by_content
{
	my ($rows) = @_;
	my ($top, @body) = grep { filled($_) } @$rows;
	my (@has_value, @has_text);

	return 0 unless $top;
	for my $row (@body)
	{
		for my $column (filled($row))
		{
			$has_value[$column] = 1;
			$has_text[$column] ||= is_text($row->[$column]);
		}
	}

	my $has_header;
	for my $column (filled($top))
	{
		my $is_text = is_text($top->[$column]);
		my $is_word = $is_text && $top->[$column] !~ /\s\d/;

		$has_header ||= $is_word && $has_value[$column] && !$has_text[$column];
		$has_text[$column] ||= $is_text unless $is_word && $has_value[$column];
		$has_value[$column] = 1;
	}

	my @used = grep { $has_value[$_] } keys @has_value;
	my @text = grep { $has_text[$_] } @used;
	my @columns = @text ? @text : @used;

	die 'it has only one row, with ', scalar @columns,
	  " names in it; give each name a line of its own\n"
	  if @columns > 1 && !@body;
	die 'the names could be in any of columns ', describe($rows, @columns),
	  qq{; give theirs the heading "username"\n}
	  if @columns > 1;
	@$top = () if $has_header && @used > 1;
	return $columns[0];
}

# Returns the column's number and a reference to its cells, one for each row.
# Those of titles and headers are empty.  Dies with a message for the user.
sub csv_names
{
	my ($text, $default_separator) = @_;
	my $bytes = encode_utf8($text);
	my ($rows, $error) =
	  parse(\$bytes, find_separator(\$bytes, $default_separator));

	die 'row ', @$rows + 1, " has a stray or unclosed quote ($error)\n"
	  if $error;

	my $header = find_header($rows);
	my $column =
	  defined $header
	  ? column_by_heading($rows, $header)
	  : column_by_content($rows);
	return ($column + 1, [ map { $_->[$column] // '' } @$rows ]);
}

1;
