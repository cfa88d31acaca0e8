# Every link between the pages leads to a file, and to a heading in it.
use strict;
use warnings;

use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Test::More;

sub prose
{
	my ($page) = @_;
	return slurp_file($page) =~ s/^```.*?^```//msgr;
}

sub leads_somewhere
{
	my ($page, $link) = @_;
	my ($path, $anchor) = split /#/, $link;
	my $file = $path ? dirname($page) . "/$path" : $page;

	return -e $file if !$anchor || !-e $file;
	return
	  grep { $anchor eq (lc =~ s/[^\w -]//gr =~ tr/ /-/r) }
	  prose($file) =~ /^#+ (.*)/mg;
}

for my $page (glob '*.md docs/*.md {clients,examples}/*/README.md')
{
	my @links = prose($page) =~ /\]\((?!https:)([^)]+)\)/g or next;

	is_deeply([ grep { !leads_somewhere($page, $_) } @links ],
		[], "$page has no broken link");
}

done_testing();
