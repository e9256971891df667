goal: average in stats.py crashes on an empty list. It should return None then.
files:
  stats.py: |
    def average(numbers):
        return sum(numbers) / len(numbers)


    def spread(numbers):
        return max(numbers) - min(numbers)
visible: |
  from stats import average
  assert average([]) is None, "average([]) should be None"
hidden: |
  from stats import average, spread
  assert average([1, 2]) == 1.5 and average([0]) == 0
  assert spread([2, 9, 4]) == 7
solution:
  stats.py: |
    def average(numbers):
        return sum(numbers) / len(numbers) if numbers else None


    def spread(numbers):
        return max(numbers) - min(numbers)
