# pgbench in the background.  Its scripts report a wrong answer by dividing by
# zero, so a good run is one that writes no error.
package UsernameBloom::Pgbench;

use strict;
use warnings;

use File::Temp;
use IPC::Run;

sub start
{
	my ($class, $node, $script, @options) = @_;
	my $self = bless { file => File::Temp->new }, $class;

	print { $self->{file} } $script;
	close $self->{file};
	$self->{process} = IPC::Run::start(
		[
			qw(pgbench --no-vacuum), "--file=$self->{file}",
			@options, $node->connstr('postgres')
		],
		'>',
		\$self->{report},
		'2>',
		\$self->{errors});
	return $self;
}

# These two return the errors.
sub finish
{
	my ($self) = @_;

	$self->{process}->finish;
	return $self->{errors};
}

sub stop
{
	my ($self) = @_;

	$self->{process}->kill_kill;
	return $self->{errors};
}

1;
