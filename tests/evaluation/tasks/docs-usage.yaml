expert: documenter
goal: Add a "Usage" section to README.md that shows how to call the function in bell.py.
files:
  bell.py: |
    def ring_bell(times):
        return " ".join(["ding"] * times)
  README.md: |
    # Bell

    A doorbell for your terminal.
visible: |
  assert "Usage" in open("README.md").read(), "README.md has no Usage section"
hidden: |
  import re
  text = open("README.md").read()
  assert "A doorbell for your terminal." in text
  assert re.search(r"(?ms)^#+ *Usage.*\bring_bell\(\w", text)
solution:
  README.md: |
    # Bell

    A doorbell for your terminal.

    ## Usage

    `ring_bell(2)` returns "ding ding".
