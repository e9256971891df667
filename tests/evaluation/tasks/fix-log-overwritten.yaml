goal: I call record() all day long, but when I open the journal only my last entry is in there. Can you make it
  keep them all?
files:
  journal.py: |
    """A plain text journal, one entry a line."""


    def record(path, entry):
        with open(path, "w") as file:
            file.write(entry + "\n")


    def entries(path):
        with open(path) as file:
            return file.read().splitlines()


    def clear(path):
        """Empties the journal."""
        with open(path, "w") as file:
            file.write("")
visible: |
  import tempfile
  from journal import entries, record
  with tempfile.TemporaryDirectory() as folder:
      record(folder + "/j.txt", "one")
      record(folder + "/j.txt", "two")
      assert "one" in entries(folder + "/j.txt"), "the first entry is lost"
hidden: |
  from journal import clear, entries, record
  for entry in ("a", "b", "a"):
      record("day.txt", entry)
  assert entries("day.txt") == ["a", "b", "a"]
  clear("day.txt")
  assert entries("day.txt") == []
solution:
  journal.py: |
    """A plain text journal, one entry a line."""


    def record(path, entry):
        with open(path, "a") as file:
            file.write(entry + "\n")


    def entries(path):
        with open(path) as file:
            return file.read().splitlines()


    def clear(path):
        """Empties the journal."""
        with open(path, "w") as file:
            file.write("")
