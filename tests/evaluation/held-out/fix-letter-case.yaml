goal: search.find("tea") misses the product "Green Tea". Searching must ignore upper and lower case.
files:
  search.py: |
    from matching import matches

    PRODUCTS = ["Green Tea", "Coffee", "teapot"]


    def find(word):
        return [product for product in PRODUCTS if matches(word, product)]
  matching.py: |
    def matches(word, text):
        return word in text
visible: |
  from search import find
  assert "Green Tea" in find("tea"), find("tea")
hidden: |
  assert find("tea") == find("TEA") == ["Green Tea", "teapot"]
  assert find("coF") == ["Coffee"] and find("milk") == []
solution:
  matching.py: |
    def matches(word, text):
        return word.lower() in text.lower()
