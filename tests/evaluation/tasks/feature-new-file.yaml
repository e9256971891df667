goal: Create limits.py with clamp(value, low, high), which returns the nearest number to value from low to high.
files:
  README.md: |
    Small functions on numbers, one module for each subject.
visible: |
  from limits import clamp
  assert clamp(12, 0, 10) == 10, "clamp(12, 0, 10) should be 10"
hidden: |
  from limits import clamp
  assert [clamp(n, -2, 5) for n in (-9, -2, 3, 5, 6)] == [-2, -2, 3, 5, 5]
solution:
  limits.py: |
    def clamp(value, low, high):
        return max(low, min(value, high))
