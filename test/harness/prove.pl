# Usage: perl prove.pl PROGRAM...
#
# Runs programs that speak TAP, several at a time, shows the logs of those that
# fail, lists the skipped tests for check-skips, and ends with the totals.
use strict;
use warnings;

use File::Basename qw(basename);
use List::Util qw(max);
use TAP::Harness;

my $LOG_LINES = 40;

sub show_logs
{
	my ($program) = @_;
	my $name = basename($program, '.pl');
	my @logs = grep { -f } glob "tmp_check/log/{regress_log_$name,${name}_*}";

	system 'tail', '--verbose', "--lines=$LOG_LINES", @logs if @logs;
	return;
}

my @skips;

# A TODO test counts as skipped, since it cannot fail either.
sub record_skips
{
	my ($parser, $job) = @_;
	my ($program) = @{$job};
	my $place = $ENV{TEST_MAJOR} ? "$program on $ENV{TEST_MAJOR}" : $program;

	$parser->callback(
		ALL => sub {
			my ($line) = @_;

			push @skips, "$place: " . $line->explanation
			  if $line->has_directive;
		});
	return;
}

STDOUT->autoflush(1);
my $results = TAP::Harness->new(
	{
		# More than there are cores, as the tests spend much time waiting.
		jobs => $ENV{TEST_JOBS} // 4,
		callbacks => { made_parser => \&record_skips },
		verbosity => $ENV{VERBOSE} ? 1 : 0,
		timer => 1,
		directives => 1,
		failures => 1,
		exec => sub {
			my (undef, $program) = @_;
			return $program =~ /\.pl$/ ? [ $^X, $program ] : [$program];
		},
	})->runtests(@ARGV);

my ($passed, $failed) = (0, 0);
for my $program ($results->descriptions)
{
	my ($result) = $results->parsers($program);

	$passed += $result->passed - $result->skipped;
	next unless $result->has_problems;

	# A program that dies has failed, even if every test so far has passed.
	$failed += max(1, scalar $result->failed);
	show_logs($program);
}
print "skipped: $_\n" for sort @skips;
print "$passed passed, $failed failed\n";
exit($failed || !$passed ? 1 : 0);
