goal: page_count in pages.py loses the last page when that page is not full. Fix it.
files:
  pages.py: |
    def page_count(items, per_page):
        return items // per_page
visible: |
  from pages import page_count
  assert page_count(11, 5) == 3, "11 items at 5 a page need 3 pages"
hidden: |
  from pages import page_count
  assert [page_count(n, 5) for n in (0, 1, 5, 6, 10, 14)] == [0, 1, 1, 2, 2, 3]
  assert page_count(7, 1) == 7
solution:
  pages.py: |
    def page_count(items, per_page):
        return (items + per_page - 1) // per_page
