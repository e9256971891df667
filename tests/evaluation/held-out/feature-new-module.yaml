goal: Create clock.py with minutes(text), which turns a time such as "2:05" (hours, then minutes) into a number of minutes.
files:
  README.md: |
    # Timetable
visible: |
  from clock import minutes
  assert minutes("2:05") == 125, minutes("2:05")
hidden: |
  assert [minutes("0:00"), minutes("0:45"), minutes("13:30")] == [0, 45, 810]
solution:
  clock.py: |
    def minutes(text):
        hours, rest = text.split(":")
        return int(hours) * 60 + int(rest)
