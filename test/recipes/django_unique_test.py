"""Django's get_or_create, racing on a key that is unique across partitions."""

import pathlib
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from django_project import value_of  # isort: split

from django.db import IntegrityError, connection, models, transaction

RACERS = 4


class Member(models.Model):
    id = models.BigAutoField(primary_key=True)
    username = models.TextField()

    class Meta:
        app_label = "accounts"
        db_table = "members"
        managed = False


def setUpModule() -> None:
    with connection.cursor() as cursor:
        cursor.execute(pathlib.Path("members.sql").read_text())
    assert value_of("SELECT username_bloom.wait_ready('members')")


def sign_up(name: str) -> tuple[int, bool]:
    member, created = Member.objects.get_or_create(username=name)
    return member.id, created


class DjangoUnique(unittest.TestCase):
    def race_open_transaction(self, name: str, commit: bool) -> tuple[int, tuple[int, bool]]:
        """Returns the first writer's id, and what the one that waited for it got."""
        with ThreadPoolExecutor(1) as pool:
            with transaction.atomic():
                first, _ = sign_up(name)
                second = pool.submit(sign_up, name)
                while not value_of("TABLE waiting_writers"):
                    self.assertFalse(second.done(), "the second writer did not wait")
                    time.sleep(0.01)
                transaction.set_rollback(not commit)
            return first, second.result()

    def test_loser_gets_the_winners_row(self) -> None:
        first, second = self.race_open_transaction("ada", commit=True)
        self.assertEqual(second, (first, False))

    def test_waiter_wins_after_a_rollback(self) -> None:
        first, second = self.race_open_transaction("grace", commit=False)
        self.assertNotEqual(second[0], first)
        self.assertEqual(second, (Member.objects.get(username="grace").id, True))

    def test_one_of_many_racers_creates_each_name(self) -> None:
        start = threading.Barrier(RACERS, timeout=60)

        def racer(name: str) -> tuple[int, bool]:
            start.wait()
            return sign_up(name)

        with ThreadPoolExecutor(RACERS) as pool:
            for name in (f"racer{n}" for n in range(100)):
                results = sorted(pool.map(racer, [name] * RACERS))
                winner = Member.objects.get(username=name).id
                self.assertEqual(results, [(winner, False)] * (RACERS - 1) + [(winner, True)])

    def test_create_names_the_index(self) -> None:
        Member.objects.create(username="linus")
        with self.assertRaisesRegex(IntegrityError, 'unique constraint "members_username"'):
            Member.objects.create(username="linus")


unittest.main()
