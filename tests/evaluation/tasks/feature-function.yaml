goal: Add initials(name) to names.py. It returns the first letter of each word in upper case, so "ada king" gives "AK".
files:
  names.py: |
    def surname(name):
        return name.split()[-1]
visible: |
  from names import initials
  assert initials("ada king") == "AK", initials("ada king")
hidden: |
  from names import initials, surname
  assert initials("Jean luc picard") == "JLP" and initials("cher") == "C"
  assert surname("ada king") == "king"
solution:
  names.py: |
    def surname(name):
        return name.split()[-1]


    def initials(name):
        return "".join(word[0] for word in name.split()).upper()
