# frozen_string_literal: true

# Rails' create_or_find_by and fixtures, on a key that is unique across partitions.

require 'rails_app'
require 'active_record/fixtures'

class Member < ActiveRecord::Base; end

Member.connection.execute(File.read('members.sql'))

class RailsUnique < Minitest::Test
  RACERS = 4

  def setup
    assert value_of("SELECT username_bloom.wait_ready('members')")
  end

  def test_loser_gets_the_winners_row
    first, second = race_open_transaction('ada', commit: true)
    assert_equal first.id, second.id
    refute second.previously_new_record?
  end

  def test_waiter_wins_after_a_rollback
    _, second = race_open_transaction('grace', commit: false)
    assert second.previously_new_record?
    assert_equal [second.id], Member.where(username: 'grace').ids
  end

  def test_one_of_many_racers_creates_each_name
    100.times do |n|
      start = Concurrent::CyclicBarrier.new(RACERS)
      members = Array.new(RACERS) { sign_up_in_thread("racer#{n}", start) }.map(&:value)
      assert_equal Member.where(username: "racer#{n}").ids * RACERS, members.map(&:id)
      assert_equal 1, members.count(&:previously_new_record?)
    end
  end

  # Rails disables every trigger while it loads them.
  def test_fixtures_load_and_leave_the_key_unique
    ActiveRecord::FixtureSet.create_fixtures('member_fixtures', 'members')
    assert_equal 20, Member.count
    assert value_of("SELECT is_unique FROM username_bloom.filters WHERE table_name = 'members'::regclass")
    20.times { |n| assert_raises(ActiveRecord::RecordNotUnique) { Member.create!(username: "member#{n}") } }
  end

  private

  def sign_up_in_thread(name, start = nil)
    Thread.new do
      Member.connection_pool.with_connection do
        start&.wait
        Member.create_or_find_by(username: name)
      end
    end
  end

  # Returns the first writer's row, and that of the one that waited for it.
  def race_open_transaction(name, commit:)
    first = second = nil
    Member.transaction do
      first = Member.create_or_find_by(username: name)
      second = sign_up_in_thread(name)
      refute second.join(0.01), 'the second writer did not wait' while value_of('TABLE waiting_writers').zero?
      raise ActiveRecord::Rollback unless commit
    end
    [first, second.value]
  end
end
