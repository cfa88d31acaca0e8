# Filters and unique keys come back by themselves after pg_upgrade: to the
# version in UPGRADE_INSTALL, or else to the same one.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;
use UsernameBloom::Sample qw(create_sample sample_has_arrived);
use UsernameBloom::Unique qw(unique_users error_of is_enforced);

# The default differs between versions, and pg_upgrade needs it to match.
my @init = (extra => ['--data-checksums']);

my $old = UsernameBloom::Node->launch('old', @init);
create_sample($old, 'app');
$old->sql(unique_users());

# The manual's step for a fault of pg_upgrade itself
$old->sql(code_blocks(section('docs/install.md', 'Upgrade PostgreSQL'), 'sql'),
	dbname => $_)
  for qw(app postgres);
$old->stop;

my $new =
  UsernameBloom::Node->new('new', install_path => $ENV{UPGRADE_INSTALL});
$new->init(@init);
$new->append_conf('postgresql.conf',
	"shared_preload_libraries = 'username_bloom'");
note 'upgrading from ' . $old->pg_version . ' to ' . $new->pg_version;

# pg_upgrade leaves files in the current folder.
chdir $new->basedir or die "could not change folder: $!";
$new->command_ok(
	[
		'pg_upgrade', '--no-sync',
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-bindir' => $old->config_data('--bindir'),
		'--new-bindir' => $new->config_data('--bindir'),
		'--old-port' => $old->port,
		'--new-port' => $new->port,
		'--socketdir' => $new->host
	],
	'pg_upgrade succeeds with the library preloaded on both sides');
chdir '/' or die "could not change folder: $!";

$new->start;
sample_has_arrived($new, 'app', 0);
is_enforced($new, 'a key is still unique');
like(
	error_of($new, 'DROP INDEX users_key CASCADE'),
	qr/would drop unique constraint/,
	'and DDL is still guarded');

done_testing();
