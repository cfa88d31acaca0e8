# The library under test is built with TEST_BUILD=1, so its Asserts are checked.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

my ($folder) = run_command([ $ENV{PG_CONFIG}, '--pkglibdir' ]);
my ($library) = glob "$folder/username_bloom.*";

ok( index(slurp_file($library), 'ExceptionalCondition') >= 0,
	'the library refers to the function that a failed Assert calls');

done_testing();
