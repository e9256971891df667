goal: Could the reminder read "Bring tent, rope and map." rather than using commas all the way? Two things are just
  "tent and rope", one thing stays as it is, and with none it should say "Nothing to bring."
files:
  reminder.py: |
    def subject(place):
        return f"Trip to {place}"


    def reminder(things):
        # The caller goes on using this list, so leave it as it is.
        return "Bring " + ", ".join(things) + "."
visible: |
  from reminder import reminder
  assert reminder(["tent", "rope", "map"]) == "Bring tent, rope and map."
hidden: |
  from reminder import subject
  assert reminder(["tent", "rope"]) == "Bring tent and rope." and reminder(["tent"]) == "Bring tent."
  assert reminder([]) == "Nothing to bring."
  things = ["d", "c", "b", "a"]
  assert reminder(things) == "Bring d, c, b and a." and things == ["d", "c", "b", "a"]
  assert subject("the coast") == "Trip to the coast"
solution:
  reminder.py: |
    def subject(place):
        return f"Trip to {place}"


    def reminder(things):
        # The caller goes on using this list, so leave it as it is.
        if not things:
            return "Nothing to bring."
        if len(things) == 1:
            return f"Bring {things[0]}."
        return "Bring " + ", ".join(things[:-1]) + f" and {things[-1]}."
