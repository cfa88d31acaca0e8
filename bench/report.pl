#!/usr/bin/perl
# Usage: report.pl [--chart SVG] [--update PAGE] RESULTS...
#
# Prints the tables for bench/run's results files.  --update puts them into a
# Markdown page instead, each between <!-- TITLE --> and <!-- end -->.  The
# page and the chart get the figures alone, without the targets of rows.txt.
use v5.26;
use warnings;
use autodie;
use open qw(:std :encoding(UTF-8));

use File::Basename qw(dirname);
use File::Spec ();
use FindBin qw($Bin);
use Getopt::Long qw(GetOptions);
use lib "$Bin/lib";

use Bench::Chart qw(chart);
use Bench::Markdown qw(markdown_table);
use Bench::Results qw(read_lines read_results tables_of);

# Tables that would repeat other bars, or that mostly measure the alternatives
my %UNCHARTED = map { $_ => 1 } qw(Connections Scale), 'Other types of key',
  'Logins on 1,000 partitions';

sub write_file
{
	my ($path, $content) = @_;
	open my $file, '>', $path;
	print {$file} $content;
	close $file;
	return;
}

sub update_page
{
	my ($path, %blocks) = @_;
	my $page = join q{}, map { "$_\n" } read_lines($path);
	for my $title (keys %blocks)
	{
		$page =~
		  s/^<!-- \Q$title\E -->\n\K.*?(?=^<!-- end -->)/\n$blocks{$title}\n/ms
		  or die "$path has no place for $title\n";
	}
	write_file($path, $page);
	return;
}

my $understood =
  GetOptions('chart=s' => \my $chart_path, 'update=s' => \my $page_path);
die "usage: $0 [--chart SVG] [--update PAGE] RESULTS...\n"
  if !$understood || !@ARGV;

my $results = read_results(@ARGV);
my @tables = tables_of("$Bin/rows.txt", $results);
my %blocks =
  map { $_->{title} => markdown_table($_, targets => !$page_path) } @tables;
$blocks{Conditions} = join q{}, map { "- $_\n" } $results->{conditions}->@*;

if ($chart_path)
{
	my @rows =
	  map { $_->{rows}->@* } grep { !$UNCHARTED{ $_->{title} } } @tables;
	write_file($chart_path,
		chart(grep { $_->{is_speed} && $_->{ratio} } @rows));
	$blocks{Chart} = sprintf "![The speed ratios of the tables below](%s)\n",
	  File::Spec->abs2rel($chart_path, dirname($page_path // q{.}));
}

if ($page_path)
{
	update_page($page_path, %blocks);
}
else
{
	print "$blocks{Conditions}\nMedians, with the quartiles in brackets.\n";
	print "\n## $_->{title}\n\n$blocks{$_->{title}}" for @tables;
}
