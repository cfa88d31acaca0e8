package Bench::Markdown;

# Writes a table of results as Markdown that also lines up in a terminal.
use v5.26;
use warnings;
use utf8;

use Exporter qw(import);
use List::Util qw(any first max);

our @EXPORT_OK = qw(markdown_table three_digits);

# For each unit, the multiples that it may be shown in, largest first
my %MULTIPLES = (
	seconds =>
	  [ [ 1, ' s' ], [ 1e-3, ' ms' ], [ 1e-6, ' µs' ], [ 1e-9, ' ns' ] ],
	bytes => [ [ 1e9, ' GB' ], [ 1e6, ' MB' ], [ 1e3, ' kB' ], [ 1, ' B' ] ],
	rate => [ [ 1e6, 'M/s' ], [ 1e3, 'k/s' ], [ 1, '/s' ] ],
	share => [ [ 0.01, '%' ] ],
	speedup => [ [ 1, '×' ] ],
	pages => [ [ 1, q{} ] ],
	count => [ [ 1, q{} ] ],);

sub three_digits
{
	my ($number) = @_;
	return $number >= 100 ? sprintf('%.0f', $number) : sprintf('%.3g', $number);
}

sub multiple_for
{
	my ($value, $unit) = @_;
	my $multiples = $MULTIPLES{$unit};
	return ((first { $value >= $_->[0] } $multiples->@*) // $multiples->[-1])
	  ->@*;
}

sub amount
{
	my ($value, $unit) = @_;
	my ($multiple, $symbol) = multiple_for($value, $unit);
	return three_digits($value / $multiple) . $symbol;
}

sub with_spread
{
	my ($summary, $unit) = @_;
	return q{} if !$summary;
	my ($multiple) = multiple_for($summary->{median}, $unit);
	my ($low, $high) =
	  map { three_digits($_ / $multiple) } $summary->@{qw(low high)};
	return amount($summary->{median}, $unit)
	  . ($low eq $high ? q{} : " ($low–$high)");
}

sub verdict
{
	my ($row, $ratio_unit) = @_;
	return q{} if !$row->{relation};
	my $outcome = $row->{met} ? 'met' : '**missed**';
	return "no loss: $outcome" if $row->{relation} eq 'same';
	my $bound =
	  amount($row->{bound}, $row->{ratio} ? $ratio_unit : $row->{unit});
	return ($row->{relation} eq '>=' ? '≥' : '≤') . " $bound: $outcome";
}

sub cells
{
	my ($row) = @_;
	my $ratio_unit = $row->{is_speed} ? 'speedup' : 'share';
	return [
		$row->{title},
		with_spread($row->{ours}, $row->{unit}),
		$row->{baseline}
		? "$row->{baseline}: " . with_spread($row->{theirs}, $row->{unit})
		: q{},
		with_spread($row->{ratio}, $ratio_unit),
		verdict($row, $ratio_unit),
	];
}

# The Target column is written only with the option "targets".
sub markdown_table
{
	my ($table, %options) = @_;
	my @heading = (
		qw(Work username_bloom Against Ratio),
		$options{targets} ? 'Target' : ());
	my @body = map { cells($_) } $table->{rows}->@*;
	my @lines = (q{|}) x (@body + 2);

	for my $column (0 .. $#heading)
	{
		my @cells = map { $_->[$column] } @body;
		next if !any { length } @cells;
		my $width = max map { length } $heading[$column], @cells;
		unshift @cells, $heading[$column], q{-} x $width;
		$lines[$_] .= sprintf ' %-*s |', $width, $cells[$_] for 0 .. $#lines;
	}
	return join q{}, map { "$_\n" } @lines;
}

1;
