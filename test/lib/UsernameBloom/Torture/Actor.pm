# One psql process that runs script after script without blocking its driver.
# Any error ends the process, and the next script starts a new one.
package UsernameBloom::Torture::Actor;

use strict;
use warnings;

use Digest::MD5 qw(md5);
use IPC::Open3 qw(open3);
use PostgreSQL::Test::Utils;
use Time::HiRes qw(time);

my $END_OF_SCRIPT = "end of script\n";

# name, node, seed; server is "primary" or "standby"; prelude and script return
# SQL; pause is the mean rest
sub new
{
	my ($class, %fields) = @_;
	return bless { %fields, due => 0, output => '' }, $class;
}

sub is_busy
{
	my ($self) = @_;
	return defined $self->{running};
}

sub is_stuck
{
	my ($self) = @_;
	return $self->is_busy
	  && time > $self->{started} + $PostgreSQL::Test::Utils::timeout_default;
}

sub _connect
{
	my ($self) = @_;

	$self->{pid} = open3(
		$self->{to_psql},
		$self->{from_psql},
		undef,
		qw(psql --no-psqlrc --quiet --no-align --tuples-only),
		qw(--set=ON_ERROR_STOP=1 --set=VERBOSITY=verbose),
		$self->{node}->connstr('postgres') . ' application_name=actor');
	return;
}

# Each actor has its own random sequence, whatever the others do.  A script's
# seed is a hash, as seeds drawn from rand itself soon fall into a short cycle.
sub start_script_if_due
{
	my ($self) = @_;
	return if $self->is_busy || time < $self->{due};

	srand unpack 'N', md5("$self->{seed} " . $self->{scripts}++);
	if ($self->{pid})
	{
		$self->{running} = $self->{script}->();
	}
	else
	{
		$self->_connect;
		$self->{running} = $self->{prelude}->();
	}
	$self->{started} = time;
	$self->{started_on} = $self->{server};
	$self->{rest} = rand 2 * $self->{pause};

	local $SIG{PIPE} = 'IGNORE';
	print { $self->{to_psql} } "$self->{running};\n\\echo $END_OF_SCRIPT";
	return;
}

# Returns the script and its output once it has ended, or else nothing.
sub read_output
{
	my ($self) = @_;
	my $alive = sysread $self->{from_psql}, $self->{output}, 65_536,
	  length $self->{output};

	return if $alive && $self->{output} !~ s/\Q$END_OF_SCRIPT\E\z//;

	my @result = (delete $self->{running}, $self->{output});
	$self->disconnect unless $alive;
	$self->{output} = '';
	$self->{due} = time + $self->{rest};
	return @result;
}

sub disconnect
{
	my ($self) = @_;
	return unless $self->{pid};

	local $SIG{PIPE} = 'IGNORE';
	close delete $self->{$_} for qw(to_psql from_psql);
	waitpid delete $self->{pid}, 0;
	return;
}

1;
