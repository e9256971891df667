goal: I'd like to write `with Valve() as v:` and have it open on the way in and shut on the way out. It must shut
  even if the block raises, and the exception should still reach me.
files:
  valve.py: |
    class Valve:
        """A garden water valve."""

        def __init__(self):
            self.is_open = False
            self.cycles = 0

        def open(self):
            self.is_open = True

        def shut(self):
            self.is_open = False
            self.cycles += 1  # for the service interval
            return True
visible: |
  from valve import Valve
  with Valve() as v:
      assert v.is_open
hidden: |
  assert isinstance(v, Valve) and not v.is_open and v.cycles == 1
  other = Valve()
  assert not other.is_open
  try:
      with other:
          raise KeyError("burst")
  except KeyError:
      pass
  else:
      raise AssertionError("the exception was swallowed")
  assert not other.is_open and other.cycles == 1 and other.shut() is True
  assert Valve.__doc__ and "service interval" in open("valve.py").read()
solution:
  valve.py: |
    class Valve:
        """A garden water valve."""

        def __init__(self):
            self.is_open = False
            self.cycles = 0

        def open(self):
            self.is_open = True

        def shut(self):
            self.is_open = False
            self.cycles += 1  # for the service interval
            return True

        def __enter__(self):
            self.open()
            return self

        def __exit__(self, *exception):
            self.shut()
