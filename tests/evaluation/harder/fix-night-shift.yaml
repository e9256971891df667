goal: Night staff are getting negative pay!! 22:00 to 06:00 has to count as 480 minutes. A shift that starts and ends
  at the same time is a cancelled one and must stay 0.
files:
  shifts.py: |
    def to_minutes(clock):
        hours, minutes = clock.split(":")
        return int(hours) * 60 + int(minutes)


    def worked(start, end):
        """Minutes between two HH:MM times."""
        return to_minutes(end) - to_minutes(start)
  payroll.py: |
    from shifts import worked


    def pay(start, end, hourly):
        return worked(start, end) * hourly / 60
visible: |
  from shifts import worked
  assert worked("22:00", "06:00") == 480
hidden: |
  from payroll import pay
  from shifts import to_minutes
  assert worked("09:00", "09:00") == 0 and worked("09:00", "17:30") == 510
  assert worked("23:45", "00:10") == 25 and worked("16:00", "00:00") == 480
  assert pay("22:00", "06:00", 15) == 120 and to_minutes("01:05") == 65
  assert worked.__doc__
solution:
  shifts.py: |
    def to_minutes(clock):
        hours, minutes = clock.split(":")
        return int(hours) * 60 + int(minutes)


    def worked(start, end):
        """Minutes between two HH:MM times."""
        return (to_minutes(end) - to_minutes(start)) % (24 * 60)
