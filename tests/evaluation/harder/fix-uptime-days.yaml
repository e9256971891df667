goal: The status page says "up 2h" for a machine that was booted 3 days and 2 hours ago. I expect "up 74h" (whole
  hours, rounded down). I think the stale backup warning suffers from the same thing, so please fix that as well.
files:
  status.py: |
    STALE_AFTER = 6 * 3600  # seconds


    def uptime(booted, now):
        return f"up {(now - booted).seconds // 3600}h"


    def backup_is_stale(finished, now):
        return (now - finished).seconds > STALE_AFTER
visible: |
  from datetime import datetime
  from status import uptime
  assert uptime(datetime(2024, 5, 1, 8), datetime(2024, 5, 4, 10)) == "up 74h"
hidden: |
  from datetime import timedelta
  from status import STALE_AFTER, backup_is_stale
  then = datetime(2024, 5, 1)
  assert uptime(then, then + timedelta(minutes=119)) == "up 1h"
  assert [backup_is_stale(then, then + timedelta(hours=h)) for h in (1, 6, 7, 25, 48)] == [False, False, True, True, True]
  assert STALE_AFTER == 21600
solution:
  status.py: |
    STALE_AFTER = 6 * 3600  # seconds


    def uptime(booted, now):
        return f"up {int((now - booted).total_seconds()) // 3600}h"


    def backup_is_stale(finished, now):
        return (now - finished).total_seconds() > STALE_AFTER
