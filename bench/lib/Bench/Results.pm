package Bench::Results;

# Turns samples into the rows of rows.txt: medians, quartiles, ratios, verdicts.
use v5.26;
use warnings;
use autodie;

use Exporter qw(import);
use List::Util qw(reduce uniq);

our @EXPORT_OK = qw(read_lines read_results tables_of);

sub read_lines
{
	my ($path) = @_;
	open my $file, '<:encoding(UTF-8)', $path;
	chomp(my @lines = <$file>);
	close $file;
	return @lines;
}

# Gives the size, the runs' conditions, and samples by race, contender and round.
sub read_results
{
	my (@paths) = @_;
	my (%samples, @conditions);
	for my $line (map { read_lines($_) } @paths)
	{
		if ($line =~ /^# (.*)/)
		{
			push @conditions, $1;
			next;
		}
		my ($race, $contender, $round, $value) = split /\t/, $line;
		die "not a sample: $line\n" if !defined $value;
		$samples{$race}{$contender}{$round} = $value;
	}
	my @sizes = uniq map { /--size (\d+)/ } @conditions;
	die "the results must all be of one size\n" if @sizes != 1;
	return {
		size => $sizes[0],
		conditions => [ uniq @conditions ],
		samples => \%samples
	};
}

sub quantile
{
	my ($fraction, @sorted) = @_;
	my $position = $fraction * $#sorted;
	my $below = int $position;
	my $above = $below < $#sorted ? $below + 1 : $below;
	return $sorted[$below] +
	  ($position - $below) * ($sorted[$above] - $sorted[$below]);
}

sub summary
{
	my (@values) = @_;
	my @sorted = sort { $a <=> $b } @values;
	return {
		low => quantile(0.25, @sorted),
		median => quantile(0.5, @sorted),
		high => quantile(0.75, @sorted),
	};
}

# Only baselines that are measured by their cost have several plans.
sub best_plan
{
	my ($race, $baseline) = @_;
	my @plans = @{$race}{ grep { m{^\Q$baseline\E(?:/|$)} } keys $race->%* };
	die "no samples of $baseline\n" if !@plans;
	return reduce
	{
		summary(values $a->%*)->{median} <= summary(values $b->%*)->{median}
		  ? $a
		  : $b
	} @plans;
}

# Each ratio is taken within a round, which cancels the machine's slow drift.
# Times become a speed-up; everything else is the contender over the baseline.
sub ratios
{
	my ($unit, $ours, $theirs) = @_;
	my ($over, $under) =
	  $unit eq 'seconds' ? ($theirs, $ours) : ($ours, $theirs);
	return map { $over->{$_} / $under->{$_} } keys $ours->%*;
}

sub is_met
{
	my ($row) = @_;
	my $judged = $row->{ratio} // $row->{ours};
	return $judged->{high} >= 1 if $row->{relation} eq 'same';
	return $judged->{median} >= $row->{bound} if $row->{relation} eq '>=';
	return $judged->{median} <= $row->{bound};
}

sub in_words
{
	my ($count) = @_;
	return $count / 1e9 . ' billion' if $count >= 1e9;
	return $count / 1e6 . ' million' if $count >= 1e6;
	return $count / 1e3 . ' thousand';
}

sub row_of
{
	my ($line, $results) = @_;
	my ($title, $race_name, $contender, $baseline, $unit, $target) =
	  split /\s*[|]\s*/, $line;
	my $race = $results->{samples}{$race_name} or return;
	my $ours = $race->{$contender}
	  or die "no samples of $contender in $race_name\n";
	my %row = (
		title => $title =~ s/[{]([\d.]+)[}]/in_words($1 * $results->{size})/ger,
		unit => $unit,
		is_speed => $unit eq 'seconds' || $unit eq 'rate',
		baseline => $baseline,
		ours => summary(values $ours->%*),);

	if ($baseline)
	{
		my $theirs = best_plan($race, $baseline);
		$row{theirs} = summary(values $theirs->%*);
		$row{ratio} = summary(ratios($unit, $ours, $theirs));
	}
	if ($target)
	{
		@row{qw(relation bound)} = split q{ }, $target;
		$row{met} = is_met(\%row);
	}
	return \%row;
}

# Rows with no samples are left out, and so are tables with no rows.
sub tables_of
{
	my ($layout_path, $results) = @_;
	my @tables;
	for my $line (grep { /^[^#]/ } read_lines($layout_path))
	{
		if ($line =~ /^\[(.*)\]$/)
		{
			push @tables, { title => $1, rows => [] };
		}
		else
		{
			push $tables[-1]{rows}->@*, row_of($line, $results);
		}
	}
	return grep { $_->{rows}->@* } @tables;
}

1;
