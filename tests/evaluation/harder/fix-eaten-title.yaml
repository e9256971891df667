goal: title_of("sales.csv") comes back as "ale". It should drop a .csv at the very end and nothing else; names with
  another ending stay as they are.
files:
  exports.py: |
    """Names for the files in the download list."""


    def title_of(filename):
        return filename.strip(".csv")


    def size_label(size):
        # Rounded up, so that a tiny file never shows as 0 kB.
        return f"{-(-size // 1000)} kB"
visible: |
  from exports import title_of
  assert title_of("sales.csv") == "sales"
hidden: |
  from exports import size_label
  for name, title in {"costs.v2.csv": "costs.v2", "a.csv.bak": "a.csv.bak", "a.csv.csv": "a.csv", "visits.tsv": "visits.tsv", "docs": "docs"}.items():
      assert title_of(name) == title, name
  assert size_label(1) == "1 kB"
  source = open("exports.py").read()
  assert "# Rounded up" in source and "Names for the files" in source
solution:
  exports.py: |
    """Names for the files in the download list."""


    def title_of(filename):
        return filename.removesuffix(".csv")


    def size_label(size):
        # Rounded up, so that a tiny file never shows as 0 kB.
        return f"{-(-size // 1000)} kB"
