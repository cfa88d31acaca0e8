# frozen_string_literal: true

# The recipe as a Rails application, for its database tasks.

require 'rails'
require 'active_record/railtie'

class Application < Rails::Application
  config.root = File.dirname(__dir__)
  config.eager_load = false
  config.active_record.schema_format = ENV.fetch('SCHEMA_FORMAT', 'ruby').to_sym
end

Rails.application.initialize!
