# Usage: perl layers.pl FILE...
#
# Checks that a file in src/ includes only its own folder and those listed
# before it, and that only src/shmem touches shared state.
use strict;
use warnings;

my @FOLDERS =
  qw(bloom base key shmem metadata write ddl replay filter build search lookup suggest unique scan planner functions);
my %RANKS = map { $FOLDERS[$_] => $_ } 0 .. $#FOLDERS;

my $PRIVATE_HEADER = qr{shmem/(?:journal|persist|pool|registry_\w+)\.h};
my $PRIVATE_FIELD = qr{
	\b(?:filter|attempt)(?:\.|->)
	(?:id|slot|generation|source|current|next|journal_epoch|invalidations|bits)\b
}x;

sub problem_of
{
	my ($folder, $line) = @_;
	my ($included) = $line =~ m{^#include "([^/]+)/};

	return "src/$folder is not listed in $0" unless exists $RANKS{$folder};
	return 'an include must name its folder from src/'
	  if $line =~ /^#include "\./;
	return "src/$folder may not include src/$included"
	  if ($RANKS{ $included // '' } // 0) > $RANKS{$folder};
	return 'the Bloom filter must not depend on PostgreSQL'
	  if $folder eq 'bloom' && $line =~ m{^#include "(?!bloom/)};
	return 'only src/shmem may touch shared state'
	  if $folder ne 'shmem' && $line =~ /$PRIVATE_HEADER|$PRIVATE_FIELD/;
	return;
}

my $status = 0;
while (my $line = <<>>)
{
	my ($folder) = $ARGV =~ m{(?:^|/)src/([^/]+)/[^/]+$};
	my $problem = $folder && problem_of($folder, $line);

	if ($problem)
	{
		warn "$ARGV:$.: $problem\n";
		$status = 1;
	}
	close ARGV if eof;
}
exit $status;
