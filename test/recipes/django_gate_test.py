"""Django's own checks after the recipe's migrations.

GATED says whether the migrations can have the extension.  The answers must be
the same either way.
"""

import contextlib
import os
import unittest
from collections.abc import Iterator

from django_project import value_of  # isort: split

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.db import connection

GATED = os.environ["GATED"] == "yes"
UNIQUE_INDEX = "auth_user_username_key"
UPPER_INDEX = "auth_user_username_upper"


def setUpModule() -> None:
    call_command("migrate", "auth", verbosity=0)
    # Enough rows for the planner to choose an index
    User.objects.bulk_create(User(username=f"User{n}") for n in range(5000))
    call_command("migrate", verbosity=0)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE auth_user")


def filter_count() -> object:
    return value_of("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'username_bloom%'")


class DjangoGate(unittest.TestCase):
    @contextlib.contextmanager
    def assert_counted(self, index: str, lookups: int, definitely_free: int) -> Iterator[None]:
        if GATED:
            self.assertTrue(value_of(f"SELECT username_bloom.wait_ready('{index}')"))
            value_of(f"SELECT username_bloom.reset_counters('{index}')")
        yield
        if GATED:
            counters = value_of(
                "SELECT ARRAY[lookups, definitely_free] FROM username_bloom.filters "
                f"WHERE index_name = '{index}'::regclass"
            )
            self.assertEqual(counters, [lookups, definitely_free])

    def test_exists(self) -> None:
        with self.assert_counted(UNIQUE_INDEX, lookups=2, definitely_free=1):
            self.assertTrue(User.objects.filter(username="User7").exists())
            self.assertFalse(User.objects.filter(username="user7").exists())

    def test_checks_run_on_the_like_index(self) -> None:
        plan = User.objects.filter(username="ada").explain()
        self.assertRegex(plan, r"using auth_user_username_\w+_like")
        self.assertEqual("username_bloom.gate(" in plan, GATED)

    def test_validate_unique(self) -> None:
        renamed = User.objects.get(username="User8")
        renamed.username = "ada"
        with self.assert_counted(UNIQUE_INDEX, lookups=3, definitely_free=2):
            User(username="ada").validate_unique()
            renamed.validate_unique()
            self.assertRaises(ValidationError, User(username="User7").validate_unique)

    def test_new_user_is_seen_at_once(self) -> None:
        with self.assert_counted(UNIQUE_INDEX, lookups=2, definitely_free=1):
            User(username="grace").validate_unique()
            User.objects.create_user("grace")
            self.assertRaises(ValidationError, User(username="grace").validate_unique)

    def test_in_list(self) -> None:
        found = User.objects.filter(username__in=["ada", "User1", "o'brien", "User2", "%"])
        with self.assert_counted(UNIQUE_INDEX, lookups=5, definitely_free=3):
            self.assertCountEqual(found.values_list("username", flat=True), ["User1", "User2"])

    def test_iexact(self) -> None:
        with self.assert_counted(UPPER_INDEX, lookups=2, definitely_free=1):
            self.assertTrue(User.objects.filter(username__iexact="uSER7").exists())
            self.assertFalse(User.objects.filter(username__iexact="ada").exists())

    def test_migrations_act_only_with_the_extension(self) -> None:
        self.assertEqual(value_of("SELECT to_regnamespace('username_bloom') IS NOT NULL"), GATED)
        call_command("migrate", "accounts", "zero", verbosity=0)
        self.assertEqual(filter_count(), 0)
        call_command("migrate", verbosity=0)
        self.assertEqual(filter_count(), 3 if GATED else 0)


unittest.main()
