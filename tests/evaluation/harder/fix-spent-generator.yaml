goal: |
  overview(read_gauge(["2", "5"])) dies with
    ValueError: max() iterable argument is empty
  but overview([2.0, 5.0]) is fine. Make overview take either. read_gauge has to stay lazy, other code streams huge files through it.
files:
  rainfall.py: |
    def read_gauge(lines):
        for line in lines:
            if line.strip():  # the gauge writes a blank line when it restarts
                yield float(line)


    def overview(readings):
        total = sum(readings)
        wettest = max(readings)
        return {"total": total, "wettest": wettest}
visible: |
  from rainfall import overview, read_gauge
  assert overview(read_gauge(["2", "5"]))["total"] == 7
hidden: |
  assert overview(read_gauge(["9", "", "1"])) == overview([9, 1]) == overview(iter([9, 1])) == {"total": 10, "wettest": 9}
  lines = iter(["1", "2", "3"])
  assert next(read_gauge(lines)) == 1 and next(lines) == "2"
  assert "when it restarts" in open("rainfall.py").read()
solution:
  rainfall.py: |
    def read_gauge(lines):
        for line in lines:
            if line.strip():  # the gauge writes a blank line when it restarts
                yield float(line)


    def overview(readings):
        readings = list(readings)
        total = sum(readings)
        wettest = max(readings)
        return {"total": total, "wettest": wettest}
