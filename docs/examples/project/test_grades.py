import unittest

from grades import average, passed


class GradesTest(unittest.TestCase):
    def test_average(self):
        self.assertEqual(average([60, 70, 80]), 70)

    def test_average_keeps_the_fraction(self):
        self.assertEqual(average([70, 75]), 72.5)

    def test_the_pass_mark_itself_passes(self):
        self.assertEqual(passed([49, 50, 90]), [50, 90])
