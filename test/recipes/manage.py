"""Django's command line, for the recipe's project."""

import django_project  # noqa: F401  isort: split

from django.core.management import execute_from_command_line

execute_from_command_line()
