"""The Django recipe, in a project that holds nothing else."""

import copy
import os
import unittest

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection

settings.configure(
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "accounts"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": os.environ["PGDATABASE"],
        }
    },
)
django.setup()

# Models can be imported only after the setup.
from accounts.usernames import INDEX, is_taken, suggestions  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402


def value_of(query: str) -> object:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


class DjangoRecipe(unittest.TestCase):
    def setUp(self) -> None:
        call_command("migrate", verbosity=0)
        call_command("flush", interactive=False, verbosity=0)
        User.objects.create_user("Alice")
        User.objects.bulk_create([User(username="ALICE1"), User(username="o'brien")])

    def assert_exact_with_filter(self) -> None:
        self.assertTrue(value_of(f"SELECT username_bloom.wait_ready('{INDEX}')"))
        value_of(f"SELECT username_bloom.reset_counters('{INDEX}')")
        for name in ["Alice", "alice", "alice1", "O'Brien", "alice2", "bob", "%", ""]:
            self.assertEqual(
                is_taken(name), User.objects.filter(username__iexact=name).exists(), name
            )
        self.assertTrue(value_of("SELECT definitely_free > 0 FROM username_bloom.filters"))

    def test_check_agrees_with_iexact(self) -> None:
        self.assert_exact_with_filter()

    def test_check_normalises_as_django_does(self) -> None:
        self.assertTrue(is_taken("\N{FULLWIDTH LATIN CAPITAL LETTER A}lice"))

    def test_suggestions_are_free_in_any_case(self) -> None:
        names = suggestions("alice")
        self.assertEqual(len(names), 5)
        for name in names:
            self.assertFalse(User.objects.filter(username__iexact=name).exists(), name)

    def test_filter_survives_a_wider_column(self) -> None:
        field = User._meta.get_field("username")
        wider = copy.copy(field)
        wider.max_length = 200
        with connection.schema_editor() as editor:
            User.objects.create_user("Bob")
            editor.alter_field(User, field, wider)
        self.assert_exact_with_filter()

    def test_migration_reverses_and_runs_on_existing_users(self) -> None:
        call_command("migrate", "accounts", "zero", verbosity=0)
        self.assertIsNone(value_of("SELECT to_regnamespace('username_bloom')"))
        User.objects.create_user("Bob")
        call_command("migrate", verbosity=0)
        self.assert_exact_with_filter()


unittest.main()
