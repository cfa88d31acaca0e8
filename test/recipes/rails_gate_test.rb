# frozen_string_literal: true

# Rails' own checks after the recipe's migration.  GATED says whether the
# migration can have the extension.  The answers must be the same either way.

require 'rails_app'

GATED = ENV.fetch('GATED') == 'yes'
USERNAME_INDEX, EMAIL_INDEX = AttachUsernameBloom::INDEXES

CreateUsers.migrate(:up)
# Enough rows for the planner to choose an index
User.insert_all(Array.new(5000) { |n| { username: "User#{n}", email: "user#{n}@example.com" } })
User.connection.execute('ANALYZE users')
AttachUsernameBloom.migrate(:up)

class RailsGate < Minitest::Test
  # Often enough for a prepared statement to reach its generic plan
  def test_validation_that_ignores_case
    assert_counted(USERNAME_INDEX, lookups: 20, definitely_free: 10) do
      10.times do |n|
        assert_empty invalid_attributes(User.new(username: "Ada#{n}", email: 'ada@example.com'))
        assert_equal [:username], invalid_attributes(User.new(username: "uSER#{n}", email: 'ada@example.com'))
      end
    end
  end

  def test_validation_of_a_change
    user = User.find_by!(email: 'user8@example.com')
    assert_counted(EMAIL_INDEX, lookups: 2, definitely_free: 1) do
      user.email = 'ada@example.com'
      assert_empty invalid_attributes(user)
      user.email = 'user7@example.com'
      assert_equal [:email], invalid_attributes(user)
    end
  end

  def test_new_user_is_seen_at_once
    assert_counted(EMAIL_INDEX, lookups: 2, definitely_free: 1) do
      User.create!(username: 'Grace', email: 'grace@example.com')
      assert User.exists?(email: 'grace@example.com')
    end
  end

  def test_in_list
    emails = ['ada', 'user1', "o'brien", 'user2', '?'].map { |name| "#{name}@example.com" }
    assert_counted(EMAIL_INDEX, lookups: 5, definitely_free: 3) do
      assert_equal %w[User1 User2], User.where(email: emails).pluck(:username).sort
    end
  end

  def test_migration_acts_only_with_the_extension
    assert_equal GATED, User.connection.extension_enabled?('username_bloom') == true
    AttachUsernameBloom.migrate(:down)
    assert_equal 0, filter_count
    AttachUsernameBloom.migrate(:up)
    assert_equal GATED ? 2 : 0, filter_count
  end

  def test_schema_dump_needs_the_extension_only_if_its_database_has_it
    schema = ActiveRecord::SchemaDumper.dump(User.connection, StringIO.new).string
    assert_equal GATED, schema.include?('username_bloom')
  end

  private

  def invalid_attributes(user) = user.tap(&:validate).errors.attribute_names

  def filter_count = value_of("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'username_bloom%'")

  def assert_counted(index, **expected)
    return yield unless GATED

    assert value_of("SELECT username_bloom.wait_ready('#{index}')")
    User.connection.execute("SELECT username_bloom.reset_counters('#{index}')")
    yield
    assert_equal expected, User.connection.select_one(
      "SELECT lookups, definitely_free FROM username_bloom.filters WHERE index_name = '#{index}'::regclass"
    ).symbolize_keys
  end
end
