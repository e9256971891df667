goal: Right now you can set the thermostat to 500 degrees. Make set_target raise ValueError for anything below 5
  or above 30, and keep the old target in that case.
files:
  thermostat.py: |
    class Thermostat:
        def __init__(self):
            self.target = 19  # degrees Celsius

        def set_target(self, degrees):
            self.target = degrees

        def should_heat(self, current):
            return current < self.target
visible: |
  from unittest import TestCase
  from thermostat import Thermostat
  TestCase().assertRaises(ValueError, Thermostat().set_target, 500)
hidden: |
  stat = Thermostat()
  assert stat.target == 19
  for degrees in (5, 30, 20.5):
      stat.set_target(degrees)
      assert stat.target == degrees
  for degrees in (4.9, 30.1, -10):
      TestCase().assertRaises(ValueError, stat.set_target, degrees)
      assert stat.target == 20.5
  assert stat.should_heat(20) and not stat.should_heat(21)
solution:
  thermostat.py: |
    class Thermostat:
        def __init__(self):
            self.target = 19  # degrees Celsius

        def set_target(self, degrees):
            if not 5 <= degrees <= 30:
                raise ValueError("the target must be from 5 to 30 degrees")
            self.target = degrees

        def should_heat(self, current):
            return current < self.target
