# frozen_string_literal: true

# The Rails recipe's lookup, compared with Rails' own query with the gate off.

require 'rails_app'

class RailsLookups < Minitest::Test
  INDEX = 'index_users_on_lower_username'

  def setup
    empty_database
    CreateUsers.migrate(:up)
    sign_up('Alice')
    AttachUsernameBloom.migrate(:up)
  end

  def test_check_ignores_case
    sign_up("O'Brien")
    assert_exact_with_filter
  end

  def test_schema_rb_loses_the_filter_but_not_the_answers
    File.open('schema.rb', 'w') { |file| ActiveRecord::SchemaDumper.dump(User.connection, file) }
    empty_database
    load 'schema.rb'
    sign_up('Bob')
    assert_equal 0, value_of('SELECT count(*) FROM username_bloom.filters')
    assert_exact
  end

  private

  def sign_up(name) = User.create!(username: name, email: "#{name}@example.com")

  def status(column) = value_of("SELECT #{column} FROM username_bloom.filters WHERE index_name = '#{INDEX}'::regclass")

  def empty_database
    User.connection.execute('DROP SCHEMA public CASCADE; CREATE SCHEMA public')
  end

  def assert_exact
    ['Alice', 'ALICE', 'bob', "o'brien", 'carol', '?', ''].each do |name|
      assert_equal User.exists?(['lower(username) = lower(?)', name]), Username.taken?(name), name
    end
  end

  def assert_exact_with_filter
    assert value_of("SELECT username_bloom.wait_ready('#{INDEX}')")
    before = status('definitely_free')
    assert_exact
    assert_operator status('definitely_free'), :>, before
  end
end
