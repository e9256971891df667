goal: that if/elif ladder in bin_for keeps growing. replace it with a module-level dict BINS (material -> bin) that
  the function looks things up in. behaviour stays identical
files:
  recycling.py: |
    def bin_for(material):
        material = material.strip()
        if material == "paper" or material == "card":
            return "blue"
        elif material == "glass":
            return "green"
        elif material == "peel":
            return "brown"
        else:
            return "black"


    def is_collected(week):
        # The lorry comes in even weeks only.
        return week % 2 == 0
visible: |
  import recycling
  assert recycling.BINS["glass"] == recycling.bin_for("glass") == "green"
hidden: |
  expected = {"paper": "blue", "card": "blue", "glass": "green", "peel": "brown"}
  for material, colour in expected.items():
      assert recycling.BINS[material] == recycling.bin_for(f" {material} ") == colour
  assert recycling.bin_for("foam") == recycling.bin_for("Glass") == "black"
  recycling.BINS["tin"] = "yellow"
  assert recycling.bin_for("tin") == "yellow"
  assert recycling.is_collected(2) and not recycling.is_collected(3)
  assert "even weeks only" in open("recycling.py").read()
solution:
  recycling.py: |
    BINS = {"paper": "blue", "card": "blue", "glass": "green", "peel": "brown"}


    def bin_for(material):
        return BINS.get(material.strip(), "black")


    def is_collected(week):
        # The lorry comes in even weeks only.
        return week % 2 == 0
