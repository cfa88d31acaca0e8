# A rebuild that is paused between two of its transactions, at least a tenth of
# the way through its index.
package UsernameBloom::HeldBuild;

use strict;
use warnings;

use UsernameBloom::PausePoint;

# The worker holds no lock or snapshot, so anything may be done to the table.
# The index needs enough pages for several of the build's transactions.
sub new
{
	my ($class, $node, $table) = @_;

	$node->wait_ready($table);
	my $pause = UsernameBloom::PausePoint->arm($node, 'build-locks-index');
	$node->sql("SELECT username_bloom.rebuild('$table')");
	$pause->wait_for_arrival;
	while ($node->status($table, 'build_progress >= 0.1') ne 't')
	{
		my $next = UsernameBloom::PausePoint->arm($node, 'build-locks-index');

		$pause->release;
		$pause = $next;
		$pause->wait_for_arrival;
	}
	return bless { pause => $pause }, $class;
}

# The worker's pid
sub worker
{
	my ($self) = @_;
	return $self->{pause}->wait_for_arrival;
}

sub resume
{
	my ($self) = @_;

	$self->{pause}->release;
	return;
}

1;
