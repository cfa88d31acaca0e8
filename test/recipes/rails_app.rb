# frozen_string_literal: true

# The Rails recipe's application, on Active Record alone.

require 'active_record'
require 'minitest/autorun'

DATABASE = { 'adapter' => 'postgresql', 'database' => ENV.fetch('PGDATABASE') }.freeze
ActiveRecord::Base.establish_connection(DATABASE)
ActiveRecord::Migration.verbose = false

Dir['app/models/*.rb'].each { |model| require model }
Dir['db/migrate/*.rb'].each { |migration| require migration }

def value_of(query) = User.connection.select_value(query)
