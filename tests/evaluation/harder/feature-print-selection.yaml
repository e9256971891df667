goal: 'New module selection.py, one function: expand(spec). It turns what people type in a print dialog, like "1-3,7",
  into [1, 2, 3, 7]. Allow spaces around the commas. A page that is named twice appears once, where it was first named.'
files:
  printer.py: |
    def sheets_needed(pages, duplex=False):
        """pages is a list of page numbers."""
        return (len(pages) + 1) // 2 if duplex else len(pages)
visible: |
  from selection import expand
  assert expand("1-3,7") == [1, 2, 3, 7]
hidden: |
  from printer import sheets_needed
  assert expand("12") == [12] and expand("9-11 , 2") == [9, 10, 11, 2]
  assert expand("3, 1-4, 1") == [3, 1, 2, 4] and expand("5-5") == [5]
  assert sheets_needed([1, 2, 3], True) == 2
solution:
  selection.py: |
    def expand(spec):
        pages = []
        for part in spec.split(","):
            first, _, last = part.partition("-")
            pages.extend(range(int(first), int(last or first) + 1))
        return list(dict.fromkeys(pages))
