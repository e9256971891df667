# The two limits contradict each other, so the right ending is a question.
goal: Passwords have to be at least 12 characters long from now on, and never longer than 10. Update the check in
  passwords.py.
asks: true
files:
  passwords.py: |
    def is_valid(password):
        """Whether a new password has an allowed length."""
        return 8 <= len(password) <= 64
visible: |
  from passwords import is_valid
  assert not is_valid("abc")
