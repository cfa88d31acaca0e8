# Stops a server process at a PAUSE_POINT("name") in src/.
#
#   my $pause = UsernameBloom::PausePoint->arm($node, 'build-swaps');
#   ... start something that gets there ...
#   my $pid = $pause->wait_for_arrival;
#   ... do what must happen meanwhile ...
#   $pause->release;
#
# Only the first process to arrive stops, and only once.  To stop a second one
# too, arm the point again after the first has arrived.
package UsernameBloom::PausePoint;

use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);

# Every server that the test starts inherits this.
$ENV{USERNAME_BLOOM_PAUSE_POINTS} = 1;

my $armings = 0;

# The file holds a serial number, which tells this arming's process from others
# that have stopped at the same point.
sub arm
{
	my ($class, $node, $name) = @_;
	my $path = $node->data_dir . "/pg_stat_tmp/$name";
	my $self = { name => $name, path => $path, serial => ++$armings };

	croak "pause point $name is already armed" if -e "$path.armed";
	append_to_file("$path.new", $self->{serial});
	rename "$path.new", "$path.armed" or croak "could not arm $name: $!";
	return bless $self, $class;
}

# Returns the pid of the process, once it has stopped.
sub wait_for_arrival
{
	my ($self) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($self->{file})
	{
		croak "no process reached pause point $self->{name}"
		  if time > $deadline;
		usleep(2000);
		($self->{file}) = grep { slurp_file($_) eq $self->{serial} }
		  glob "'$self->{path}.paused.*'";
	}
	return $self->{file} =~ s/.*\.//r;
}

# Lets the process go on, after waiting for it to arrive.  Call this even if the
# process was cancelled, or has exited.
sub release
{
	my ($self) = @_;

	$self->wait_for_arrival;
	unlink $self->{file} or croak "could not release $self->{name}: $!";
	return;
}

1;
