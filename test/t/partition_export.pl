# After a change to a table's partitions, an export and its changes hold every
# key, or the client is told to export again.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Partitions qw(attach_and_hold changes fresh_users is_exact
  launch_realms sign_ups sql_of wait_ready);

my ($node, $writer) = launch_realms();
my $reader = $node->session;

# A client's copy, after docs/export-format.md; nothing if there is no export
sub export_copy
{
	my ($failed, $output, $error) = $node->psql(
		'postgres',
		q{SELECT encode(username_bloom.export('users'), 'hex')},
		extra_params => ['--set=VERBOSITY=sqlstate']);
	return if $failed && $error =~ /55000/;
	BAIL_OUT($error) if $failed;

	my ($header, @chunks) = map { pack 'H*', $_ } split /\n/, $output;
	my %copy = (bits => join '', map { substr $_, 0, -8 } @chunks);
	@copy{qw(seed blocks hashes cursor)} = unpack 'x16 H16 Q< L< x4 H32',
	  $header;
	return \%copy;
}

my @SALTS = map { int((sqrt($_) - int sqrt $_) * 2**32) | 1 }
  qw(2 3 5 7 11 13 17 19 23 29);

# The copy with the feed's changes applied; nothing if the feed says to reload
sub caught_up
{
	my ($copy) = @_;
	my ($reload, $hashes) = split /\|/, $reader->query_safe(
		"SELECT reload, encode(hashes, 'hex')
		 FROM username_bloom.changes('users', '\\x$copy->{cursor}')"),
	  -1;
	return if $reload eq 't';

	my %new = %{$copy};
	for my $hash (unpack 'Q<*', pack 'H*', $hashes)
	{
		my ($high, $low) = ($hash >> 32, $hash & 0xffffffff);
		my $block = ($high * $new{blocks} + ($low * $new{blocks} >> 32)) >> 32;

		vec($new{bits}, $block * 512 + (($low * $_ & 0xffffffff) >> 23), 1) = 1
		  for @SALTS[ 0 .. $new{hashes} - 1 ];
	}
	return \%new;
}

# Whether a copy has every bit that the ready filter has now
sub is_complete
{
	my ($copy) = @_;
	my $now = export_copy();

	return $copy->{seed} eq $now->{seed}
	  && ($copy->{bits} | $now->{bits}) eq $copy->{bits};
}

for my $change (changes())
{
	fresh_users('by name');
	my $before = export_copy();

	$writer->query_safe(sql_of($change, 13) . sign_ups());
	wait_ready($reader);
	my $copy = caught_up($before);
	if ($change->{keeps} =~ /use/)
	{
		ok($copy && is_complete($copy),
			"the feed goes on after $change->{name}");
		next;
	}
	ok(!$copy || is_complete($copy),
		"the feed is complete or says to reload after $change->{name}");
}

{
	fresh_users('by name');
	my $before = export_copy();

	attach_and_hold(23);
	is($node->status('users', 'state'),
		'building', 'the view says so while a partition has yet to be added');
	is_exact($reader, 'its index answers for it');
	is_exact($reader, 'the filter serves the others', 'realm <= 18');
	my %meanwhile =
	  (feed => scalar caught_up($before), export => scalar export_copy());

	$writer->query_safe(q{ROLLBACK PREPARED 'hold'});
	wait_ready($reader);
	ok( !$meanwhile{$_} || is_complete($meanwhile{$_}),
		"the $_ never lacked that partition's names") for sort keys %meanwhile;
	is_exact($reader, 'the filter serves it once it is added', 'realm = 23');
}
$_->quit for $writer, $reader;

done_testing();
