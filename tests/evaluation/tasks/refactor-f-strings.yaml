goal: 'labels.py: switch the % formatting to f-strings. Same output.'
files:
  labels.py: |
    def parcel_label(town, kilos):
        return "%s (%.1f kg)" % (town, kilos)


    def tracking_code(number):
        # The scanner needs exactly six digits.
        return "PK-%06d" % number


    def loading_bay(number):
        return number % 4 + 1
visible: |
  assert '" %' not in open("labels.py").read(), "labels.py still formats with %"
hidden: |
  import ast, labels
  assert labels.parcel_label("Northport", 2) == "Northport (2.0 kg)" and labels.parcel_label("X", 1.26) == "X (1.3 kg)"
  assert labels.tracking_code(42) == "PK-000042" and labels.loading_bay(7) == 4
  source = open("labels.py").read()
  for node in ast.parse(source).body:
      if getattr(node, "name", "") in ("parcel_label", "tracking_code"):
          kinds = {type(part) for part in ast.walk(node)}
          assert ast.JoinedStr in kinds and ast.Mod not in kinds
  assert "The scanner needs exactly six digits." in source
solution:
  labels.py: |
    def parcel_label(town, kilos):
        return f"{town} ({kilos:.1f} kg)"


    def tracking_code(number):
        # The scanner needs exactly six digits.
        return f"PK-{number:06d}"


    def loading_bay(number):
        return number % 4 + 1
