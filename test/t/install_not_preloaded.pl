# Without shared_preload_libraries everything works, through the index.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node =
  UsernameBloom::Node->launch('main', conf => "shared_preload_libraries = ''");
$node->create_users('users', 1000);

my ($status, undef, $messages) =
  $node->psql('postgres', "SELECT username_bloom.attach('users')");
is($status, 0, 'attach succeeds');
like(
	$messages,
	qr/WARNING: .*shared_preload_libraries/s,
	'attach warns, and names the setting');
like(
	$node->status('users', 'state, reason'),
	qr/^bypassed\|.*shared_preload_libraries/,
	'the view says why the filter is bypassed');
is($node->sql("SELECT username_bloom.wait_ready('users', '10 ms')"),
	'f', 'the filter is never ready');

$node->sql(
	"INSERT INTO users VALUES ('inserted');
	 UPDATE users SET username = 'renamed' WHERE username = 'user1';
	 DELETE FROM users WHERE username = 'user2';
	 COPY users FROM STDIN;\ncopied\n\\.\n");
is( $node->sql(
		"SELECT username_maybe_taken_each(
			'{inserted,renamed,copied,user1,user2}'::text[])"),
	'{t,t,t,f,f}',
	'writes succeed, and the default target sees them');
$node->answers_exactly('users', 'the index answers', in_use => 0);

my $verify = "SELECT username_bloom.verify('users')";
is( $node->safe_psql(
		'postgres', "SELECT username_bloom.rebuild('users');
		 SELECT username_bloom.reset_counters('users'); $verify") =~ s/^\s+//r,
	0,
	'maintenance functions do no harm');
like(
	eval { $node->sql($verify) } // $@,
	qr/NOTICE: .* nothing was verified/,
	'verify says that it checked nothing, which fails any other test');
is($node->pool('coalesce(used_bytes, 0)'), 0, 'the pool view shows no use');

$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'username_bloom'");
$node->restart;
$node->wait_ready('users');
$node->answers_exactly('users',
	'once preloaded, the filter works with no second attach');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
is( $node->sql(
		"SELECT username_bloom.detach('users');
		 SELECT count(*) FROM username_bloom.filters") =~ s/^\s+//r,
	0,
	'a filter can be detached without the library preloaded');

done_testing();
