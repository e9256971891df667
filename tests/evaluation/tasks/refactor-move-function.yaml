goal: slugify doesn't really belong in blog.py. Move it to text.py, and keep post_url working.
files:
  blog.py: |
    import re


    def slugify(title):
        """Makes a title safe for a URL."""
        return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")


    def post_url(year, title):
        return f"/{year}/{slugify(title)}"
  text.py: |
    """Helpers for strings."""


    def word_count(text):
        return len(text.split())
visible: |
  from text import slugify
  assert slugify("Hello There") == "hello-there"
hidden: |
  import blog, text
  assert blog.post_url(2021, "Tea & Toast!") == "/2021/tea-toast" and text.word_count("a b c") == 3
  assert "def slugify" not in open("blog.py").read() and text.slugify.__module__ == "text"
  assert "safe for a URL" in text.slugify.__doc__
solution:
  blog.py: |
    from text import slugify


    def post_url(year, title):
        return f"/{year}/{slugify(title)}"
  text.py: |
    """Helpers for strings."""

    import re


    def word_count(text):
        return len(text.split())


    def slugify(title):
        """Makes a title safe for a URL."""
        return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
