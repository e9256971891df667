goal: trip.summary(2) says "200 m", but 2 km is 2000 m. Find the cause and fix it.
files:
  trip.py: |
    from units import to_metres


    def summary(km):
        return f"{to_metres(km)} m"
  units.py: |
    def to_metres(km):
        return km * 100
visible: |
  from trip import summary
  assert summary(2) == "2000 m", summary(2)
hidden: |
  from trip import summary
  from units import to_metres
  assert summary(7) == "7000 m" and to_metres(3) == 3000
solution:
  units.py: |
    def to_metres(km):
        return km * 1000
