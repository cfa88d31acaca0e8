# The library under test checks its Asserts, and exports only its entry points.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

my ($folder) = run_command([ $ENV{PG_CONFIG}, '--pkglibdir' ]);
my ($library) = glob "$folder/username_bloom.*";

ok( index(slurp_file($library), 'ExceptionalCondition') >= 0,
	'the library refers to the function that a failed Assert calls');

my ($symbols) =
  run_command([ qw(nm --dynamic --defined-only --just-symbols), $library ]);
my @symbols = split /\n/, $symbols;
ok((grep { $_ eq '_PG_init' } @symbols), 'the server can start the library');
is_deeply(
	[
		grep { !/^(?:(?:pg_finfo_)?username_|_PG_init$|Pg_magic_func$)/ }
		  @symbols
	],
	[],
	'no internal name can clash with another library');
is_deeply([ glob "$folder/bitcode/username_bloom*" ],
	[], 'no bitcode is installed');

done_testing();
