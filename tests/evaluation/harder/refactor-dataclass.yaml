goal: Turn Parcel into a frozen dataclass so the hand-written __init__ and __eq__ can go. Same fields, order and default.
  Keep is_heavy and the docstring.
files:
  parcel.py: |
    class Parcel:
        """One box, weighed in grams."""

        def __init__(self, code, grams, fragile=False):
            self.code = code
            self.grams = grams
            self.fragile = fragile

        def __eq__(self, other):
            return isinstance(other, Parcel) and vars(self) == vars(other)

        def is_heavy(self):
            return self.grams > 20000
visible: |
  import dataclasses
  from parcel import Parcel
  assert dataclasses.is_dataclass(Parcel)
hidden: |
  assert [field.name for field in dataclasses.fields(Parcel)] == ["code", "grams", "fragile"]
  box = Parcel("A1", 20001)
  assert box == Parcel("A1", 20001, False) and box != Parcel("A1", 20001, True)
  assert box.is_heavy() and not Parcel("A2", 20000).is_heavy()
  try:
      box.grams = 1
  except dataclasses.FrozenInstanceError:
      pass
  else:
      raise AssertionError("not frozen")
  source = open("parcel.py").read()
  assert "def __init__" not in source and "def __eq__" not in source
  assert Parcel.__doc__ == "One box, weighed in grams."
solution:
  parcel.py: |
    from dataclasses import dataclass


    @dataclass(frozen=True)
    class Parcel:
        """One box, weighed in grams."""

        code: str
        grams: int
        fragile: bool = False

        def is_heavy(self):
            return self.grams > 20000
