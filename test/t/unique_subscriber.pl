# Neither a subscription's first table sync nor apply brings in a duplicate.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Unique qw(unique_users);

my $publisher = UsernameBloom::Node->new('publisher');
$publisher->init(allows_streaming => 'logical');
$publisher->start;
$publisher->sql(
	"CREATE TABLE users (id int PRIMARY KEY, username text);
	 INSERT INTO users VALUES (1, 'ada'), (401, 'user1');
	 CREATE PUBLICATION names FOR TABLE users");

my $subscriber = UsernameBloom::Node->launch('subscriber',
	conf => 'wal_retrieve_retry_interval = 100ms');
$subscriber->sql(unique_users());
$subscriber->wait_ready('users');

# One test: what $send sends is refused until the name's holder is deleted.
sub is_held_back
{
	my ($test_name, $name, $new_id, $send) = @_;
	my $holders = "FROM users WHERE username || '' = '$name'";
	my $old_id = $subscriber->sql("SELECT id $holders");
	my $offset = $subscriber->log_end;

	$send->();
	$subscriber->wait_for_log(
		qr/unique constraint "users_key"\n.*\(username\)=\($name\) already exists/,
		$offset);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($subscriber->sql("DELETE $holders RETURNING id"), $old_id, $test_name);
	$subscriber->wait_until("SELECT id = $new_id $holders");
	return;
}

is_held_back(
	'table sync is refused a taken name',
	'user1', 401,
	sub {
		my $source = $publisher->connstr . ' dbname=postgres';

		$subscriber->sql(
			"CREATE SUBSCRIPTION names CONNECTION '$source' PUBLICATION names");
	});
$subscriber->wait_for_subscription_sync($publisher, 'names');

for my $case (
	[ 'an INSERT', 'user2', 402, "INSERT INTO users VALUES (402, 'user2')" ],
	[
		'an UPDATE', 'user3',
		402, "UPDATE users SET username = 'user3' WHERE id = 402"
	],
	[
		'a move', 'user4',
		102, "UPDATE users SET username = 'user4', id = 102 WHERE id = 402"
	])
{
	my ($change, $name, $id, $sql) = @{$case};

	is_held_back("$change is refused a taken name",
		$name, $id, sub { $publisher->sql($sql) });
}

$publisher->sql("UPDATE users SET id = 201 WHERE username = 'ada'");
$publisher->wait_for_catchup('names');
is($subscriber->sql("SELECT id FROM users WHERE username = 'ada'"),
	201, 'a row that moves keeps its own name');

done_testing();
