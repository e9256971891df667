goal: We want cache_dir() to use the THUMBS_CACHE environment variable when it's set. If it's unset or empty, same
  result as today.
files:
  paths.py: |
    """Where thumbnails are kept."""

    DEFAULT_CACHE = ".thumbs"


    def cache_dir():
        return DEFAULT_CACHE


    def thumbnail_path(name):
        return f"{cache_dir()}/{name}.png"
visible: |
  import os
  os.environ["THUMBS_CACHE"] = "previews"
  from paths import cache_dir
  assert cache_dir() == "previews", cache_dir()
hidden: |
  import importlib, paths
  assert paths.thumbnail_path("cat") == "previews/cat.png"
  os.environ["THUMBS_CACHE"] = ""
  assert importlib.reload(paths).cache_dir() == ".thumbs"
  del os.environ["THUMBS_CACHE"]
  assert importlib.reload(paths).thumbnail_path("cat") == ".thumbs/cat.png"
solution:
  paths.py: |
    """Where thumbnails are kept."""

    import os

    DEFAULT_CACHE = ".thumbs"


    def cache_dir():
        return os.environ.get("THUMBS_CACHE") or DEFAULT_CACHE


    def thumbnail_path(name):
        return f"{cache_dir()}/{name}.png"
