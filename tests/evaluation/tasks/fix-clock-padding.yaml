goal: player shows 3:5 instead of 3:05
files:
  player.py: |
    def clock(seconds):
        # Minutes go past 59 on purpose: the display has no room for hours.
        minutes, rest = divmod(seconds, 60)
        return f"{minutes}:{rest}"


    def now_playing(title, seconds):
        return f"{title} [{clock(seconds)}]"
visible: |
  from player import clock
  assert clock(185) == "3:05", clock(185)
hidden: |
  from player import clock, now_playing
  assert [clock(n) for n in (0, 60, 59, 610, 3723)] == ["0:00", "1:00", "0:59", "10:10", "62:03"]
  assert now_playing("Rain", 61) == "Rain [1:01]"
  assert "the display has no room for hours" in open("player.py").read()
solution:
  player.py: |
    def clock(seconds):
        # Minutes go past 59 on purpose: the display has no room for hours.
        minutes, rest = divmod(seconds, 60)
        return f"{minutes}:{rest:02d}"


    def now_playing(title, seconds):
        return f"{title} [{clock(seconds)}]"
