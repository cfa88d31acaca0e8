# auto_explain logs what a gated scan's filter did.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;

for
  my $libraries ('auto_explain, username_bloom', 'username_bloom, auto_explain')
{
	my $node = UsernameBloom::Node->launch($libraries =~ s/\W+/_/r,
		conf => "shared_preload_libraries = '$libraries'");

	$node->sql(
		q{CREATE TABLE users AS SELECT 'user' || i AS username FROM generate_series(1, 20000) i;
		  CREATE UNIQUE INDEX ON users (username);
		  CREATE TABLE import AS SELECT 'user' || i AS name FROM generate_series(19901, 23000) i;
		  ANALYZE;
		  SELECT username_bloom.attach('users', 0.000001)});
	$node->sql(q{SELECT username_bloom.wait_ready('users')});

	my $log_with = sub {
		my $offset = -s $node->logfile;

		is( $node->sql(
				"SET auto_explain.log_min_duration = 0; $_[0];
				 SELECT count(*) FROM import WHERE NOT EXISTS (SELECT FROM users WHERE username = name)"
			),
			3000,
			"$libraries: the query finds the free names");
		return slurp_file($node->logfile, $offset);
	};

	like(
		$log_with->('SET auto_explain.log_analyze = on'),
		qr/Keys Asked: 3100\n\s*Keys Ruled Out: 3000\n/,
		'the log has the counts');
	like(
		$log_with->('SET auto_explain.log_verbose = on'),
		qr/Read Ahead.*Seq Scan on public.import.*gate\(import.name/s,
		'without ANALYZE, it has the plan');
	$node->stop;
}

done_testing();
