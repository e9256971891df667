goal: Delete the function old_slug from slugs.py, and the import that only it needs.
files:
  slugs.py: |
    import re
    import string


    def old_slug(title):
        return string.capwords(title).replace(" ", "")


    def slug(title):
        return re.sub(r"\W+", "-", title.lower())
visible: |
  import slugs
  assert not hasattr(slugs, "old_slug"), "old_slug is still there"
hidden: |
  assert not hasattr(slugs, "string")
  assert slugs.slug("Hello, Big World") == "hello-big-world"
solution:
  slugs.py: |
    import re


    def slug(title):
        return re.sub(r"\W+", "-", title.lower())
