import unittest

from shop import total


class TotalTest(unittest.TestCase):
    def test_without_a_discount(self) -> None:
        self.assertEqual(total([20, 30]), 50)

    def test_the_discount_is_a_percentage(self) -> None:
        self.assertEqual(total([20, 30], discount_percent=10), 45)
