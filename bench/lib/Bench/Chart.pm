package Bench::Chart;

# Draws speed ratios as bars on a logarithmic axis, in SVG.
use v5.26;
use warnings;
use utf8;

use Exporter qw(import);
use List::Util qw(max min);

use Bench::Markdown qw(three_digits);

our @EXPORT_OK = qw(chart);

my ($WIDTH, $PLOT_LEFT, $PLOT_RIGHT, $PLOT_TOP, $ROW_HEIGHT) =
  (940, 440, 870, 64, 22);
my @TICKS =
  (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000);

sub text
{
	my ($x, $y, $anchor, $content) = @_;
	my $escaped = $content =~ tr/`//dr =~ s/([&<>])/'&#' . ord($1) . q{;}/ger;
	return qq{<text x="$x" y="$y" text-anchor="$anchor">$escaped</text>};
}

sub line
{
	my ($class, @ends) = @_;
	return sprintf '<line class="%s" x1="%s" y1="%s" x2="%s" y2="%s"/>',
	  $class, @ends;
}

# Gives the function from a ratio to its x, and the ticks within range.
sub axis
{
	my (@rows) = @_;
	my @ratios = map { $_->{ratio}->@{qw(low high)} } @rows;
	my ($least, $most) = (min(0.5, @ratios), max(2, @ratios));
	my $scale = ($PLOT_RIGHT - $PLOT_LEFT) / log($most / $least);
	return sub {
		my ($ratio) = @_;
		sprintf '%.1f', $PLOT_LEFT + $scale * log($ratio / $least);
	}, grep { $_ >= $least && $_ <= $most } @TICKS;
}

sub bar
{
	my ($row, $y, $x_of) = @_;
	my ($low, $median, $high) =
	  map { $x_of->($_) } $row->{ratio}->@{qw(low median high)};
	return (
		text(
			$PLOT_LEFT - 10, $y + 4, 'end', "$row->{title} ($row->{baseline})"),
		line('bar', $x_of->(1), $y, $median, $y),
		line('spread', $low, $y, $high, $y),
		text(
			max($high, $x_of->(1)) + 6,
			$y + 4, 'start', three_digits($row->{ratio}{median}) . '×'),);
}

sub chart
{
	my (@rows) = @_;
	my ($x_of, @ticks) = axis(@rows);
	my $bottom = $PLOT_TOP + $ROW_HEIGHT * @rows;
	my $height = $bottom + 30;
	my $title =
	  'Speed relative to the baseline in brackets, on a logarithmic axis';
	my $key = 'Bar: median. Thin line: quartiles.';
	my $elements = join "\n", text($WIDTH / 2, 24, 'middle', $title),
	  text($WIDTH / 2, 44, 'middle', $key),
	  (map { line('grid', $x_of->($_), $PLOT_TOP, $x_of->($_), $bottom) }
		  @ticks),
	  (map { text($x_of->($_), $bottom + 16, 'middle', "$_×") } @ticks),
	  map { bar($rows[$_], $PLOT_TOP + $ROW_HEIGHT * ($_ + 0.5), $x_of) }
	  0 .. $#rows;

	return <<~"SVG";
        <svg xmlns="http://www.w3.org/2000/svg" width="$WIDTH" height="$height" viewBox="0 0 $WIDTH $height">
        <title>$title</title>
        <style>
        text { font: 12px sans-serif; fill: #222 }
        .grid { stroke: #ddd }
        .bar { stroke: #6aa5d8; stroke-width: 14 }
        .spread { stroke: #222 }
        </style>
        <rect width="100%" height="100%" fill="#fff"/>
        $elements
        </svg>
        SVG
}

1;
