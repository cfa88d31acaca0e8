# Reading the manual's pages, so that tests can hold them to their word.
package UsernameBloom::Manual;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(section code_blocks titled_block);

# The text under a second-level heading
sub section
{
	my ($page, $heading) = @_;
	my ($text) = slurp_file($page) =~ /^## \Q$heading\E\n(.*?)(?=^## |\z)/ms
	  or croak "$page has no section \"$heading\"";

	return $text;
}

# The fenced blocks in one language, as one script
sub code_blocks
{
	my ($text, $language) = @_;
	my @blocks = $text =~ /^```$language\n(.*?)^```$/msg
	  or croak "found no $language block";

	return join '', @blocks;
}

# The SQL block whose first line is a comment with this title
sub titled_block
{
	my ($page, $title) = @_;
	my ($sql) = slurp_file($page) =~ /^```sql\n(-- \Q$title\E\n.*?)^```/ms
	  or croak "$page has no block \"$title\"";

	return $sql;
}

1;
