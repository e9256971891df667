goal: Searching for "c++" or "(draft" breaks the highlighter, and searching for "." marks every character. The term
  should be taken literally. Also an empty term should give the text back untouched.
files:
  highlight.py: |
    import re


    def mark(text, term):
        """Put square brackets round each match, whatever its case."""
        return re.sub(term, lambda match: f"[{match.group()}]", text, flags=re.IGNORECASE)


    def preview(text):
        return text.splitlines()[0] if text else ""
visible: |
  from highlight import mark
  assert mark("I like c++", "c++") == "I like [c++]"
hidden: |
  from highlight import preview
  assert mark("v1.2.3", ".") == "v1[.]2[.]3" and mark("plan (Draft)", "(draft") == "plan [(Draft])"
  assert mark("hello", "") == "hello" and mark("Tea, tea", "tea") == "[Tea], [tea]"
  assert preview("a\nb") == "a" and preview("") == "" and mark.__doc__
solution:
  highlight.py: |
    import re


    def mark(text, term):
        """Put square brackets round each match, whatever its case."""
        if not term:
            return text
        return re.sub(re.escape(term), lambda match: f"[{match.group()}]", text, flags=re.IGNORECASE)


    def preview(text):
        return text.splitlines()[0] if text else ""
